#include "runtime/cpu/cpu_backend.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <string>

#include "hotgraph/error.hpp"
#include "runtime/api/cleanup.hpp"
#include "runtime/api/process_exit.hpp"
#include "runtime/api/resources.hpp"
#include "runtime/cpu/event.hpp"
#include "runtime/cpu/library/library.hpp"
#include "runtime/cpu/ptx/interpreter.hpp"
#include "runtime/cpu/ptx/machine/texture.hpp"
#include "runtime/support/thread_pool.hpp"

namespace hotgraph::cpu {
namespace {

constexpr std::size_t alignment = 256;

std::atomic<std::size_t> bytes_in_use = 0;

std::size_t find_memory_limit() {
  auto limit =
      static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::size_t container = 0; std::ifstream{path} >> container) limit = std::min(limit, container);
  }
  return limit;
}

/// The machine's memory, or the limit of this process's container when that is lower.
std::size_t memory_limit() {
  static const std::size_t limit = find_memory_limit();
  return limit;
}

bool claim(std::size_t bytes) {
  std::size_t used = bytes_in_use;
  do {
    if (bytes > memory_limit() - used) return false;
  } while (!bytes_in_use.compare_exchange_weak(used, used + bytes));
  return true;
}

/// Throws `DeviceError` when the process's buffers together would pass `memory_limit`. Linux would grant
/// them, and kill the process when they are used.
std::shared_ptr<runtime::Memory> allocate(std::string name, MemoryKind kind, std::size_t bytes) {
  const auto out_of_memory = [&] {
    return DeviceError(
        fmt::format("allocating {} bytes of {} memory for '{}' failed: out of memory (buffers already take "
                    "{} of this machine's {} bytes)",
                    bytes, to_string(kind), name, bytes_in_use.load(), memory_limit()));
  };
  if (!claim(bytes)) throw out_of_memory();
  void* address = nullptr;
  if (posix_memalign(&address, alignment, std::max<std::size_t>(bytes, 1)) != 0) {
    bytes_in_use -= bytes;
    throw out_of_memory();
  }
  const auto release = [bytes](void* freed) {
    std::free(freed);
    bytes_in_use -= bytes;
  };
  return std::make_shared<runtime::HeldMemory>(std::move(name), kind, address, bytes,
                                               std::shared_ptr<void>{address, release});
}

runtime::DeviceInfo describe_cpu() {
  const unsigned cores = usable_cores();
  return {.name = fmt::format("CPU ({} {})", cores, cores == 1 ? "core" : "cores"),
          .architecture = ptx::architecture,
          .limits = {.memory_bytes = memory_limit()}};
}

[[noreturn]] void needs_gpu(std::string_view what) {
  throw InputError(fmt::format("{} needs a GPU, and this engine runs on the CPU backend", what));
}

class Backend final : public runtime::Backend {
 public:
  explicit Backend(WarningHandler on_warning) : on_warning_(std::move(on_warning)) {}

  [[nodiscard]] const runtime::DeviceInfo& device() const override { return device_; }

  std::shared_ptr<runtime::Memory> allocate(std::string name, MemoryKind kind, std::size_t bytes) override {
    return cpu::allocate(std::move(name), kind, bytes);
  }

  std::shared_ptr<runtime::Memory> adopt_memory(std::string name, void* address, std::size_t bytes,
                                                MemoryKind assumed,
                                                std::shared_ptr<const void> owner) override {
    if (address == nullptr && bytes > 0) {
      throw InputError(fmt::format("kernels cannot reach the memory given for '{}': it is null", name));
    }
    return runtime::make_deferred<runtime::HeldMemory>(runtime::CleanupThread::fast, std::move(name), assumed,
                                                       address, bytes, std::move(owner));
  }

  std::shared_ptr<runtime::Module> load(const std::vector<runtime::Image>& images) override {
    return ptx::load_module(images);
  }

  runtime::Image link(const std::vector<runtime::Image>&) override { needs_gpu("linking with cuLink"); }

  std::shared_ptr<runtime::Kernel> adopt_kernel(void*, const std::vector<runtime::ParameterSlot>&,
                                                std::shared_ptr<const void>) override {
    needs_gpu("running a CUfunction");
  }

  runtime::KernelFacts inspect_kernel(void*, bool) override { needs_gpu("running a CUfunction"); }

  std::shared_ptr<const runtime::LibraryCall> prepare(const runtime::LibraryRequest& request) override {
    return cpu::prepare(request);
  }

  std::shared_ptr<const runtime::Descriptor> create_descriptor(
      const runtime::DescriptorRequest& request) override {
    const auto* texture = std::get_if<runtime::TextureRequest>(&request.what);
    if (texture == nullptr) needs_gpu("a tensor map");
    runtime::Span storage;
    if (!texture->texels.memory)
      storage = {cpu::allocate(request.buffer, MemoryKind::device, texture->bytes()), 0, texture->bytes()};
    return std::make_shared<ptx::Texture>(request, storage);
  }

  std::shared_ptr<runtime::Event> create_event() override { return std::make_shared<Event>(); }

  std::shared_ptr<runtime::Event> adopt_event(void*, std::shared_ptr<const void>) override {
    needs_gpu("binding a CUevent");
  }

  std::shared_ptr<runtime::Queue> create_queue() override { return make_queue(on_warning_); }

 private:
  WarningHandler on_warning_;
  runtime::DeviceInfo device_ = describe_cpu();
};

}  // namespace

std::shared_ptr<runtime::Backend> open_backend(WarningHandler on_warning) {
  [[maybe_unused]] static const int registered = std::atexit(runtime::settle_at_exit);
  return std::make_shared<Backend>(std::move(on_warning));
}

}  // namespace hotgraph::cpu
