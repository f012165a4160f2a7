#include "engine/instance/draft.hpp"

#include <algorithm>

#include "engine/instance/file_loader.hpp"

namespace hotgraph::detail {
namespace {

nodes::ExpandOptions expand_options(const GraphSpec& spec, const Session* session, const ir::Plan* previous) {
  // Only a reload looks at a data file again: it may have changed or gone since its contents were taken.
  const ir::Plan* known = spec.policy == ModulePolicy::reread ? nullptr : previous;
  const auto probe_file = [known, files = std::make_shared<io::DataFiles>()](
                              const ir::Buffer& buffer, std::optional<ElementType> type,
                              const std::optional<Shape>& shape) {
    if (known != nullptr && known->buffer_ids.contains(buffer.name)) {
      const ir::BufferId id = known->buffer_ids.at(buffer.name);
      if (const ir::Buffer& was = known->buffers[id];
          was.tensors == buffer.tensors && same_layout(was.structure.get(), buffer.structure.get()))
        return nodes::FileLayout{was.type, known->shape_of(id), was.shards};
    }
    const io::FileArray array =
        files->open(buffer.file->path, {type, shape, buffer.structure}, tensors_of(buffer));
    nodes::FileLayout layout{array.type(), array.shape(), array.files()};
    std::erase(layout.shards, buffer.file->path);
    return layout;
  };
  nodes::ExpandOptions options{probe_file, runtime::DeviceLimits{}.memory_bytes};
  for (const ir::Module& module : known == nullptr ? std::span<const ir::Module>{} : known->modules) {
    if (module.gives_types) options.code[module.name] = module.compiled;
  }
  if (session == nullptr) return options;
  const Communicator& ranks = session->engine().options().communicator;
  const runtime::DeviceLimits& limits = session->device().limits;
  return {probe_file,
          limits.memory_bytes,
          spec.launch,
          ranks.rank(),
          ranks.size(),
          limits.multiprocessors,
          std::move(options.code)};
}

}  // namespace

const jit::KernelSignature* EngineCatalog::registered_kernel(const std::string& name) const {
  const RegisteredKernel* registered = session_.engine().kernel(name);
  return registered == nullptr ? nullptr : &registered->signature;
}

const nodes::Launcher* EngineCatalog::launcher(const std::string& name) const {
  const RegisteredKernel* registered = session_.engine().kernel(name);
  return registered != nullptr && registered->launcher.function ? &registered->launcher : nullptr;
}

nodes::Callable EngineCatalog::callable(const std::string& name, bool is_capture) const {
  const auto own = definition_.callbacks.find(name);
  return is_capture || own == definition_.callbacks.end() ? session_.engine().callback(name, is_capture)
                                                          : nodes::Callable{own->second};
}

std::vector<std::string> EngineCatalog::callable_names(bool is_capture) const {
  std::vector<std::string> names = session_.engine().callback_names(is_capture);
  for (const auto& entry : definition_.callbacks) {
    if (!is_capture) names.push_back(entry.first);
  }
  return names;
}

Draft::Draft(Session& session, GraphSpec spec, const Instance* previous, RankValidator& ranks,
             passes::CodeStore& code, Diagnostics diagnostics)
    : program(new Program{std::move(spec)}),
      catalog(session, program->spec.definition),
      compilation{
          .edits = program->spec.definition.edits,
          .overrides = program->spec.overrides,
          .options = expand_options(program->spec, &session, previous == nullptr ? nullptr : &previous->plan),
          .catalog = catalog,
          .code = code,
          .rereads_sources = program->spec.policy == ModulePolicy::reread,
          .plan = program->plan,
          .diagnostics = std::move(diagnostics)},
      session_(session) {
  compilation.resources = [this, &session, previous, &ranks]() -> ir::Resources& {
    ir::Journal unused;
    if (instance) {
      // After a placement was rejected, the scratch buffers may have another layout.
      instance->provide_scratch_buffers(unused);
    } else {
      instance = std::make_unique<Instance>(session, *program, previous, compilation.diagnostics);
      // Before any node is bound, where NCCL would wait for its peers.
      if (previous == nullptr) ranks.open(*program, compilation.diagnostics);
    }
    instance->provide_fused_scratch(0, runtime::no_parent, unused);
    return *instance;
  };
  if (previous == nullptr) return;
  compilation.previous = &previous->plan;
  compilation.live = &previous->running();
  compilation.placements = {passes::Placement::by_position, passes::Placement::by_identity};
  if (previous->plan.schedule.is_reordered) std::ranges::reverse(compilation.placements);
}

void Draft::run_passes(std::string_view last) {
  while (!passes::run_passes(compilation, last))
    compilation.code.compile_lacking(
        [&](auto requests, Diagnostics& mistakes) { return session_.compile(requests, mistakes); });
}

bool Draft::bind() {
  bind_pass_ = compilation.next_pass;
  (void)compilation.resources();
  // No node is bound to a stand-in for memory, except to find the pipeline's other mistakes.
  if (session_.is_lacking() && compilation.diagnostics.empty()) return false;
  (void)passes::run_passes(compilation, "bind");
  return !session_.is_lacking();
}

void Draft::drop_instance() {
  compilation.next_pass = std::min(compilation.next_pass, bind_pass_);
  compilation.ops.clear();
  instance.reset();
}

Program expand_only(GraphSpec spec, const Session* session, const ir::Plan* previous,
                    Diagnostics& diagnostics) {
  Program program{std::move(spec)};
  nodes::Expander{program.plan, program.spec.definition.edits, program.spec.overrides,
                  expand_options(program.spec, session, previous), diagnostics}
      .run();
  return program;
}

}  // namespace hotgraph::detail
