#include "engine/build/workshop.hpp"

#include "engine/profile/range.hpp"
#include "runtime/api/library.hpp"
#include "runtime/cuda/cuda_backend.hpp"

namespace hotgraph::detail {
namespace {

constexpr int usual_architecture = 90;

class StandInKernel final : public runtime::Kernel {
 public:
  [[nodiscard]] std::optional<std::string> refuse_launch(Dim3 /*grid*/, Dim3 /*block*/,
                                                         std::size_t /*shared_bytes*/, Dim3 /*cluster*/,
                                                         bool /*cooperative*/) const override {
    return std::nullopt;
  }
};

std::shared_ptr<runtime::Memory> stand_in_memory(std::string name, MemoryKind kind, std::size_t bytes) {
  constexpr std::uintptr_t aligned_address = 0x1000;
  return std::make_shared<runtime::Memory>(std::move(name), kind,
                                           reinterpret_cast<std::byte*>(aligned_address), bytes);
}

class StandInModule final : public runtime::Module {
 public:
  [[nodiscard]] std::shared_ptr<runtime::Kernel> find_kernel(
      const std::string& /*symbol*/, const std::vector<runtime::ParameterSlot>& /*parameters*/) override {
    return std::make_shared<StandInKernel>();
  }
  [[nodiscard]] std::shared_ptr<runtime::Memory> find_variable(const std::string& symbol) override {
    return stand_in_memory(symbol, MemoryKind::device, 0);
  }
};

}  // namespace

Workshop Workshop::live(std::shared_ptr<EngineState> engine, bool optimize) {
  Workshop shop;
  shop.backend_ = engine->backend();
  // Now, since only some ranks might come to a communication node.
  if (engine->options().communicator.size() > 1) (void)engine->channel(false);
  shop.queue_ = shop.backend_->create_queue();
  shop.device_ = shop.backend_->device();
  shop.target_ = {.architecture = shop.device_.architecture,
                  .interpreted = engine->backend_kind() == Backend::cpu,
                  .driver_version = shop.device_.driver_version};
  if (!shop.target_.interpreted) {
    shop.target_.programmatic_launch = optimize;
    shop.target_.driver_link = [backend = shop.backend_](const std::vector<runtime::Image>& images) {
      return backend->link(images);
    };
  }
  shop.engine_ = std::move(engine);
  return shop;
}

Workshop Workshop::dry(std::shared_ptr<EngineState> engine) {
  Workshop shop;
  const EngineOptions& options = engine->options();
  if (options.backend == Backend::cpu) {
    // Loading costs little there, and shows what the interpreter cannot run.
    shop.backend_ = engine->backend();
    shop.device_ = shop.backend_->device();
  } else {
    const std::vector<runtime::DeviceInfo> devices = cuda::probe_driver().devices;
    const auto chosen = static_cast<std::size_t>(options.device);
    shop.device_ =
        chosen < devices.size() ? devices[chosen] : runtime::DeviceInfo{.architecture = usual_architecture};
  }
  shop.target_ = {.architecture = shop.device_.architecture,
                  .interpreted = options.backend == Backend::cpu,
                  .driver_version = shop.device_.driver_version};
  shop.engine_ = std::move(engine);
  return shop;
}

Workshop::Modules Workshop::compile(std::span<const jit::ModuleRequest> requests, Diagnostics& diagnostics) {
  if (requests.empty()) return {};
  return detour_ != nullptr ? detour_->compile(requests, diagnostics)
                            : run_compiler(requests, counts_, diagnostics);
}

Workshop::Modules Workshop::run_compiler(std::span<const jit::ModuleRequest> requests,
                                         jit::CompileCounts& counts, Diagnostics& diagnostics) const {
  std::string names;
  for (const jit::ModuleRequest& request : requests) names += (names.empty() ? "" : ", ") + request.name;
  const Range range{"compile", names};
  return engine_->compiler().compile(requests, target_, counts, diagnostics);
}

void Workshop::add_counts(const jit::CompileCounts& counts) {
  counts_.compilations += counts.compilations;
  counts_.cache_hits += counts.cache_hits;
}

std::shared_ptr<runtime::Module> Workshop::load(const jit::CompiledModule& compiled) const {
  return backend_ ? backend_->load(compiled.images) : std::make_shared<StandInModule>();
}

std::shared_ptr<runtime::Memory> Workshop::allocate(std::string name, MemoryKind kind,
                                                    std::size_t bytes) const {
  return is_dry() ? stand_in_memory(std::move(name), kind, bytes)
                  : backend_->allocate(std::move(name), kind, bytes);
}

std::shared_ptr<runtime::Memory> Workshop::adopt(std::string name, const ExternalMemory& memory,
                                                 MemoryKind assumed) const {
  const std::size_t bytes = memory.count * size_of(memory.type);
  if (is_dry() || bytes == 0) return allocate(std::move(name), assumed, bytes);
  return backend_->adopt_memory(std::move(name), memory.address, bytes, assumed, memory.owner);
}

std::shared_ptr<const runtime::LibraryCall> Workshop::prepare(const runtime::LibraryRequest& request) const {
  return backend_ ? backend_->prepare(request) : std::make_shared<runtime::LibraryCall>(request.work, "");
}

std::shared_ptr<runtime::Event> Workshop::create_event() const {
  return is_dry() ? nullptr : backend_->create_event();
}

void Workshop::clear(const std::shared_ptr<runtime::Memory>& memory) const {
  if (is_dry() || memory->bytes() == 0) return;
  queue_->run(memory->name(), {runtime::FillOp{memory->kind(), {memory, 0, memory->bytes()}}, true});
}

}  // namespace hotgraph::detail
