#include "hotgraph/engine.hpp"

#include <fmt/core.h>

#include "engine/api/pipeline_state.hpp"
#include "engine/build/describe.hpp"
#include "engine/build/fusions.hpp"
#include "engine/live/live_graph.hpp"
#include "engine/profile/range.hpp"
#include "runtime/api/cleanup.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/ranks/launcher.hpp"

namespace hotgraph {
namespace {

Description check_definition(const std::shared_ptr<detail::EngineState>& engine,
                             detail::Definition definition, const InstantiateOptions& options,
                             Diagnostics& diagnostics) {
  detail::Workshop shop = detail::Workshop::dry(engine);
  detail::Build build{shop, detail::make_recipe(std::move(definition), options, diagnostics), nullptr,
                      diagnostics};
  detail::Agreement{engine->options().communicator}.open(build, diagnostics);
  plan::Layout layout = build.lay_out();
  build.bind_all(layout.ops, nullptr, diagnostics);
  diagnostics.throw_if_any();
  Description description = detail::describe(build.plan);
  description.fused = detail::describe_fusions(
      build.plan, layout.ops,
      bind::fuse_ops(layout.ops, detail::prepare_fusions(shop, build, nullptr, layout.ops)));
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

Engine::Engine() : Engine(EngineOptions{}) {}

Engine::Engine(EngineOptions options) : state_(new detail::EngineState(std::move(options)), destroy_engine) {}

Graph Engine::instantiate(const Pipeline& pipeline, const InstantiateOptions& options) {
  const detail::Range range{"instantiate"};
  Diagnostics none;
  return Graph{
      {new detail::LiveGraph(state_, detail::make_recipe(pipeline.state().definition(), options, none)),
       destroy}};
}

Description Engine::check(const Pipeline& pipeline, const InstantiateOptions& options) {
  Diagnostics diagnostics;
  return check_definition(state_, pipeline.state().definition(), options, diagnostics);
}

Description Engine::check_file(const std::filesystem::path& file, const InstantiateOptions& options) {
  Diagnostics diagnostics;
  detail::Definition definition;
  definition.read(detail::Origin::load(file), diagnostics);
  return check_definition(state_, std::move(definition), options, diagnostics);
}

void Engine::register_callback(const std::string& name, Callback callback) {
  state_->register_callback(name, std::move(callback), false);
}

void Engine::register_capture(const std::string& name, Callback function) {
  state_->register_callback(name, std::move(function), true);
}

void Engine::register_kernel(const std::string& name, ExternalKernel kernel) {
  state_->register_kernel(name, std::move(kernel));
}

Event Engine::create_event() { return Event{state_->backend()->create_event()}; }

Event Engine::adopt_event(void* event, std::shared_ptr<const void> owner) {
  return Event{state_->backend()->adopt_event(event, std::move(owner))};
}

Backend Engine::backend() { return state_->backend_kind(); }

std::string Engine::device_name() { return state_->backend()->device().name; }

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
                        .detail = fmt::format("{}, sm_{}, {:.0f} GiB", device.name, device.architecture,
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
