#include "engine/optimize/snapshot.hpp"

#include <map>
#include <set>

#include "compiler/codegen/decisions.hpp"
#include "compiler/jit/dependent_launch.hpp"
#include "compiler/jit/packed_code.hpp"
#include "compiler/passes/compile.hpp"

namespace hotgraph::detail {
namespace {

using SourceMap = std::map<const runtime::Kernel*, std::shared_ptr<const merge::KernelSource>>;

SourceMap find_sources(const Instance& instance) {
  SourceMap sources;
  const auto& loaded = instance.modules.loaded_kernels();
  for (ir::KernelId id = 0; id < loaded.size(); ++id) {
    const ir::Kernel& kernel = instance.plan.kernels[id];
    if (!loaded[id]) continue;
    const auto& module =
        kernel.module == ir::none ? kernel.compiled : instance.plan.modules[kernel.module].compiled;
    merge::KernelSource source{module, passes::linker_name(kernel), loaded[id], !kernel.source.empty()};
    if (kernel.source.find(codegen::splittable_mark) != std::string::npos)
      source.splittable = passes::module_request(kernel, instance.plan.pack);
    sources[loaded[id].get()] = std::make_shared<merge::KernelSource>(std::move(source));
  }
  return sources;
}

/// Copies ops without what they own.
class Detacher {
 public:
  runtime::Op operator()(const runtime::Op& op) {
    runtime::Op copy{std::visit([]<class Work>(const Work&) { return decltype(op.work){Work{}}; }, op.work),
                     op.enabled};
    if (std::holds_alternative<runtime::ConditionalOp>(op.work)) return op;
    if (std::holds_alternative<runtime::HostOp>(op.work))
      copy.work = runtime::HostOp{.takes_locks = takes_locks(op), .may_end = may_end(op)};
    if (!std::holds_alternative<runtime::KernelOp>(op.work)) return copy;
    auto& launch = std::get<runtime::KernelOp>(copy.work = op.work);
    launch.kernel = nullptr;
    launch.buffers = nullptr;
    for (runtime::KernelAccess& access : launch.accesses) {
      const runtime::Memory* real = access.span.memory.get();
      if (real == nullptr) continue;
      std::shared_ptr<runtime::Memory>& stand_in = stand_ins_[real];
      if (!stand_in) {
        stand_in =
            std::make_shared<runtime::Memory>(real->name(), real->kind(), real->address(), real->bytes());
        stand_in->is_fault_record = real->is_fault_record;
      }
      access.span.memory = stand_in;
    }
    return copy;
  }

 private:
  std::map<const runtime::Memory*, std::shared_ptr<runtime::Memory>> stand_ins_;
};

void count_rounds(const Session& session, const Instance& instance, bool has_run,
                  passes::Optimization& optimization) {
  std::set<std::size_t> seen;
  for (const ir::Node& node : instance.plan.nodes) {
    const bool is_loop =
        node.nesting == ir::Nesting::conditional && node.conditional == runtime::ConditionalOp::Kind::loop;
    // A loop's second `while` node runs only what is left of a round of its first.
    if (!is_loop || !seen.insert(node.scratch_offset).second) continue;
    std::optional<std::int64_t>& rounds = optimization.rounds[node.first_op];
    if (!has_run) continue;
    codegen::DecisionState state{};
    const runtime::Span place{instance.scratch(),
                              node.scratch_offset - offsetof(codegen::DecisionState, values), sizeof state};
    if (session.queue().peek(place, std::as_writable_bytes(std::span{&state, 1})))
      rounds = state.iterations / instance.plan.nodes[node.owner].iterations_per_round;
  }
}

}  // namespace

merge::Assembler make_assembler(jit::KernelCompiler& compiler, const jit::Target& target) {
  return {
      target.interpreted,
      target.programmatic_launch && jit::supports_programmatic_launch(target.architecture),
      [&compiler, target](std::string ptx, const std::vector<std::string>& options) {
        return compiler.assemble(std::move(ptx), options, target);
      },
      [&compiler, target](const jit::ModuleRequest& request) -> std::shared_ptr<const jit::CompiledModule> {
        // As for a fusion, a pack's graph does without what was not packed.
        if (request.pack && request.pack->find_kernel(request) == nullptr) return nullptr;
        // Only its PTX is used, so it needs no waits.
        const jit::Target plain{.architecture = target.architecture,
                                .interpreted = target.interpreted,
                                .driver_version = target.driver_version};
        jit::CompileCounts counts;
        Diagnostics mistakes;
        return compiler.compile({&request, 1}, plain, counts, mistakes).front();
      }};
}

passes::Optimization take_snapshot(const Session& session, const Instance& instance,
                                   const runtime::OpGraph& ops, bool has_run) {
  passes::Optimization optimization{.device = session.device()};
  const SourceMap sources = find_sources(instance);
  Detacher detach;
  for (const runtime::OpNode& node : ops) {
    optimization.ops.push_back({node.name, node.parent, node.dependencies, detach(node.op)});
    const auto* launch = node.op.enabled ? std::get_if<runtime::KernelOp>(&node.op.work) : nullptr;
    const auto source = launch == nullptr ? sources.end() : sources.find(launch->kernel.get());
    optimization.sources.push_back(source == sources.end() ? nullptr : source->second);
  }

  count_rounds(session, instance, has_run, optimization);
  optimization.assembler = make_assembler(session.engine().compiler(), session.target());
  return optimization;
}

merge::RecipeResources provide_resources(const Session& session, const merge::Recipe& recipe,
                                         MergedKernels& loaded) {
  merge::RecipeResources resources{session.device().limits};
  MergedKernels kept;
  for (const merge::Task& task : recipe.tasks()) {
    if (!task.merged) continue;
    const runtime::Image& image = task.merged->image;
    std::shared_ptr<runtime::Kernel>& kernel = kept[image.bytes];
    if (const auto before = loaded.find(image.bytes); before != loaded.end()) kernel = before->second;
    if (!kernel)
      kernel = session.load({.images = {image}})
                   ->find_kernel(merge::MergedLaunch::symbol, {{0, task.merged->table_bytes()}});
    resources.kernels[task.merged.get()] = kernel;
  }
  loaded = std::move(kept);
  if (recipe.guard_bytes() > 0)
    resources.guard_words = session.allocate("(guards)", MemoryKind::device, recipe.guard_bytes());
  return resources;
}

}  // namespace hotgraph::detail
