#include "hotgraph/engine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/printer.hpp"
#include "engine/api/pipeline_state.hpp"
#include "engine/instance/describe.hpp"
#include "engine/instance/range.hpp"
#include "engine/instance/registered_kernels.hpp"
#include "engine/optimize/snapshot.hpp"
#include "engine/update/live_graph.hpp"
#include "runtime/api/cleanup.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/ranks/launcher.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph {
namespace {

/// Takes a pipeline through the passes up to `last`, with stand-ins for the device.
class DryRun {
 public:
  /// With `is_exact`, it also compiles what only a launch would need: fused kernels, and the waits for
  /// programmatic edges.
  DryRun(const std::shared_ptr<detail::EngineState>& engine, detail::Definition definition,
         const InstantiateOptions& options, Diagnostics diagnostics, bool is_exact)
      : session_(detail::Session::dry(engine, is_exact && !options.no_optimize)),
        ranks_(engine->options().communicator),
        draft_(session_, detail::make_spec(std::move(definition), options, diagnostics), nullptr, ranks_,
               code_, diagnostics) {
    draft_.compilation.skips_fused_code = !is_exact;
  }

  passes::Compilation& run(std::string_view last) {
    if (last == "instrument")
      draft_.compilation.instrumentation = {[](passes::Site) {
        return runtime::Op{runtime::KernelOp{}, true};
      }};
    draft_.run_passes(last);
    return draft_.compilation;
  }

  /// Goes on with the optimizing passes up to `last`, or all.
  passes::Optimization optimize(std::string_view last) {
    const passes::Compilation& bound = run({});
    passes::Optimization optimization = detail::take_snapshot(session_, *draft_.instance, bound.ops, false);
    optimization.skips_merged_code = bound.skips_fused_code;
    passes::run_passes(optimization, last);
    return optimization;
  }

  /// The ops of the optimized executable.
  runtime::OpGraph bind_optimized(std::string_view last) {
    passes::Optimization optimization = optimize(last);
    const runtime::OpGraph& plain = draft_.compilation.ops;
    const merge::Recipe recipe{optimization.tasks, plain.size()};
    detail::MergedKernels loaded;
    auto ops = recipe.bind(plain, detail::provide_resources(session_, recipe, loaded), optimization.varying);
    if (!ops)
      internal_error("an optimizing pass has left out an enabled op, or made a merge that does not hold");
    passes::run_op_passes(*ops);
    return std::move(*ops);
  }

 private:
  detail::Session session_;
  detail::RankValidator ranks_;
  passes::CodeStore code_;
  detail::Draft draft_;
};

Description check_definition(const std::shared_ptr<detail::EngineState>& engine,
                             detail::Definition definition, const InstantiateOptions& options,
                             Diagnostics diagnostics) {
  DryRun dry{engine, std::move(definition), options, std::move(diagnostics), false};
  const passes::Compilation& checked = dry.run("apply-fusions");
  Description description = detail::describe(checked.plan);
  std::optional<merge::Recipe> recipe;
  if (!options.no_optimize) {
    const passes::Optimization optimization = dry.optimize("merge");
    recipe.emplace(optimization.tasks, checked.ops.size());
    description.not_merged = detail::describe_refusals(checked.plan, optimization.refusals);
  }
  description.fused =
      detail::describe_fusions(checked.plan, checked.parts, checked.ops, recipe ? &*recipe : nullptr);
  return description;
}

/// A callback may drop the last handle to a graph, but must not call the driver.
void destroy(detail::LiveGraph* graph) {
  if (!graph->home().is_current()) return;
  const auto now = [graph] {
    delete graph;
    return true;
  };
  if (runtime::inside_host_function()) return runtime::clean_up(runtime::CleanupThread::fast, now);
  now();
}

void destroy_engine(detail::EngineState* engine) {
  if (!engine->is_inherited()) delete engine;
}

}  // namespace

std::string_view to_string(Backend backend) noexcept {
  if (backend == Backend::automatic) return "auto";
  return backend == Backend::cuda ? "cuda" : "cpu";
}

Backend parse_backend(std::string_view name) {
  for (const Backend backend : {Backend::automatic, Backend::cuda, Backend::cpu}) {
    if (name == to_string(backend)) return backend;
  }
  throw InputError(fmt::format("there is no backend '{}'; the choices are auto, cuda and cpu", name));
}

Linker parse_linker(std::string_view name) {
  if (name == "auto") return Linker::automatic;
  if (name == "nvjitlink") return Linker::nvjitlink;
  if (name == "culink") return Linker::culink;
  throw InputError(fmt::format("there is no linker '{}'; the choices are auto, nvjitlink and culink", name));
}

std::string_view version() noexcept { return HOTGRAPH_VERSION; }

const std::shared_ptr<detail::EngineState>& detail::engine_state(const Engine& engine) {
  return engine.state_;
}

Engine::Engine() : Engine(EngineOptions{}) {}

Engine::Engine(EngineOptions options) : state_(new detail::EngineState(std::move(options)), destroy_engine) {}

Graph Engine::instantiate(const Pipeline& pipeline, const InstantiateOptions& options) {
  const detail::Range range{"instantiate"};
  Diagnostics none;
  return Graph{
      {new detail::LiveGraph(state_, detail::make_spec(pipeline.state().definition(), options, none)),
       destroy}};
}

Description Engine::check(const Pipeline& pipeline, const InstantiateOptions& options) {
  return check_definition(state_, pipeline.state().definition(), options, {});
}

Description Engine::check_file(const std::filesystem::path& file, const InstantiateOptions& options) {
  Diagnostics diagnostics;
  detail::Definition definition;
  definition.read(detail::Origin::load(file), diagnostics);
  return check_definition(state_, std::move(definition), options, std::move(diagnostics));
}

std::vector<std::string> Engine::passes() { return passes::pass_names(); }

std::string Engine::print_ir(const Pipeline& pipeline, std::string_view after,
                             const InstantiateOptions& options) {
  if (const std::vector<std::string> known = passes(); std::ranges::count(known, after) == 0)
    detail::refuse_unknown("pass", after, known);
  DryRun dry{state_, pipeline.state().definition(), options, {}, true};
  if (!passes::is_optimizing_pass(after)) return passes::print(dry.run(after));
  return options.no_optimize ? passes::print(dry.run({})) : ir::print(dry.bind_optimized(after));
}

void Engine::register_callback(const std::string& name, Callback callback) {
  state_->register_callback(name, std::move(callback), false);
}

void Engine::register_capture(const std::string& name, Callback function) {
  state_->register_callback(name, std::move(function), true);
}

void Engine::register_kernel(const std::string& name, ExternalKernel kernel) {
  state_->register_kernel(detail::adopt_external_kernel(*state_, name, std::move(kernel)));
}

void Engine::register_foreign_kernel(const std::string& name, ForeignKernel kernel) {
  state_->register_kernel(detail::adopt_foreign_kernel(state_, name, std::move(kernel)));
}

void Engine::register_kernel_launcher(const std::string& name, KernelLauncher launcher) {
  state_->register_kernel(detail::adopt_launcher(name, std::move(launcher)));
}

Event Engine::create_event() { return Event{state_->backend()->create_event()}; }

Event Engine::adopt_event(void* event, std::shared_ptr<const void> owner) {
  return Event{state_->backend()->adopt_event(event, std::move(owner))};
}

Backend Engine::backend() { return state_->backend_kind(); }

std::string Engine::device_name() { return state_->backend()->device().name; }

int Engine::device() { return state_->backend()->device().ordinal; }

std::vector<Finding> Engine::inspect() {
  const cuda::DriverReport driver = cuda::probe_driver();
  Finding finding{.subject = "driver",
                  .ok = !driver.devices.empty(),
                  .required = state_->options().backend == Backend::cuda};
  if (driver.version > 0)
    finding.detail = fmt::format("CUDA {}.{}{}", driver.version / 1000, driver.version % 1000 / 10,
                                 finding.ok ? "" : "; ");
  if (!finding.ok) {
    finding.detail += driver.problem;
    finding.remedy =
        "to use a GPU, install NVIDIA's driver (525 or later); without one, pipelines run on the CPU backend";
  }
  std::vector<Finding> findings{finding};
  for (const runtime::DeviceInfo& device : driver.devices) {
    findings.push_back({.subject = fmt::format("gpu {}", findings.size() - 1),
                        .ok = true,
                        .detail = fmt::format("{}, sm_{}, {} multiprocessors, {:.0f} GiB", device.name,
                                              device.architecture, device.limits.multiprocessors,
                                              static_cast<double>(device.limits.memory_bytes) / 0x1p30)});
  }
  jit::Target target;
  const auto chosen = static_cast<std::size_t>(state_->options().device);
  if (chosen < driver.devices.size() && state_->options().backend != Backend::cpu)
    target = {.architecture = driver.devices[chosen].architecture, .driver_version = driver.version};
  for (Finding& part : state_->compiler().inspect(target)) findings.push_back(std::move(part));
  findings.push_back(ranks::inspect_mpi());
  return findings;
}

}  // namespace hotgraph
