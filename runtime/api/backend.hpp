#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hotgraph/error.hpp"
#include "runtime/api/device.hpp"
#include "runtime/api/ops.hpp"

// No call here changes the calling thread's current CUDA context, and none waits for queued work unless
// it says so. After a sticky CUDA error or a failed rollback, every call throws that first error, marked
// fatal.

namespace hotgraph::runtime {

class Failures;
struct DescriptorRequest;
struct LibraryRequest;

struct OpChange {
  OpIndex index{};
  Op op{};
};

/// A new value for one number among the arguments of an enabled kernel op.
struct ArgumentChange {
  OpIndex index{};
  std::uint32_t offset{};
  std::uint32_t size{};
  std::array<std::byte, 16> bytes{};

  /// Swaps `bytes` with what the op holds, so a second call undoes the first.
  void exchange(OpGraph& graph) noexcept;
};

/// Why an update had to instantiate its graph again.
struct Reinstantiation {
  OpIndex op{};
  const char* reason{};
};

/// An instantiated graph. It shares its queue's lock. Destroying it does not wait for its launches.
class Executable {
 public:
  virtual ~Executable() = default;

  /// The ops as the next launch will run them.
  [[nodiscard]] virtual const OpGraph& graph() const = 0;

  /// Replaces ops for later launches: all of them, or, when it throws, none. Throws `UpdateRefused` for
  /// what `refuse_update` names, and for a library call that the driver turns down. Each change is left
  /// holding a spare op, whose storage the caller may reuse and which it may drop at once: what the queued
  /// launches still need is retired behind them. `arguments` are a cheaper way to change other ops; those of
  /// one op stand together. Returns nothing if it was in place.
  virtual std::optional<Reinstantiation> update(std::span<OpChange> changes,
                                                std::span<ArgumentChange> arguments = {}) = 0;

  /// Gives an op the name that its failures carry from now on. It does not wait, and leaves the device's
  /// graph as it is.
  virtual void rename(OpIndex index, std::string name) = 0;

  /// One, and one more for each update that was not in place.
  [[nodiscard]] virtual std::uint64_t instantiations() const { return 1; }

  /// Queues one launch behind all earlier work of the queue. With a stream, it also runs in that
  /// stream's order; the stream need not outlive the call.
  virtual void launch(std::optional<Stream> stream) = 0;
};

/// A point in a queue's order. Usable from any thread, with no lock held.
class Fence {
 public:
  virtual ~Fence() = default;
  /// Waits for the work before it, then throws the queue's first failure that was not yet reported: a
  /// `LaunchError`, `Cancelled`, or a `DeviceError`.
  virtual void wait() = 0;
};

/// The timeline of one live graph: what is queued takes effect in call order, whatever the stream.
/// One thread at a time may call it and its executables, apart from `cancel`. Destroying it does not wait.
class Queue {
 public:
  virtual ~Queue() = default;

  [[nodiscard]] virtual std::unique_ptr<Executable> instantiate(OpGraph graph) = 0;

  /// Queues one enabled op, other than a child, outside any graph. Failures carry `name`.
  virtual void run(const std::string& name, const Op& op) = 0;
  /// Queues a `copy_between` the spans, unless they are empty. Failures carry the destination's name.
  void copy(const Span& from, const Span& to, bool by_kernel = false) {
    if (to.bytes > 0) run(to.memory->name(), copy_between(from, to, by_kernel));
  }
  /// Queues a write. `bytes` has been consumed when it returns.
  virtual void write(const Span& to, std::span<const std::byte> bytes) = 0;
  /// Waits for everything queued, then reads.
  virtual void read(const Span& from, std::span<std::byte> bytes) = 0;

  /// Reads device memory behind the work that the device has, for a hint. It leaves failures for the next
  /// fence. Returns false if the backend cannot.
  [[nodiscard]] virtual bool peek(const Span& /*from*/, std::span<std::byte> /*bytes*/) { return false; }

  [[nodiscard]] virtual std::shared_ptr<Fence> fence() = 0;
  /// As `Graph::flush`, from any thread.
  [[nodiscard]] virtual bool flush(std::chrono::milliseconds /*timeout*/) { return true; }
  /// A `flush` with no time limit.
  void drain() {
    while (!flush(std::chrono::hours{1})) continue;
  }

  /// What its work has met that no fence has reported yet. From any thread.
  [[nodiscard]] virtual Failures& failures() = 0;

  /// As `Graph::follow` and `Graph::precede`.
  virtual void follow(Stream stream) = 0;
  virtual void precede(Stream stream) = 0;

  /// As `Graph::is_capturing`, from any thread.
  [[nodiscard]] virtual bool is_capturing(Stream /*stream*/) { return false; }
  /// Appends the ops to the capture of such a stream, whose graph then owns them and `also_used`. None of
  /// them may be an enabled host op.
  virtual void add_to_capture(Stream /*stream*/, const OpGraph& /*ops*/,
                              const std::shared_ptr<const void>& /*also_used*/) {}

  /// Asks the work queued so far to stop, from any thread. The CPU backend stops even a running kernel,
  /// and the next fence throws `Cancelled`; a GPU finishes what it was given. On either, a host function that
  /// waits for a pipe fails.
  virtual void cancel() noexcept = 0;
};

/// What the driver knows about a kernel that the caller loaded.
struct KernelFacts {
  void* function{};  ///< The `CUfunction` in the backend's context.
  std::string symbol{};
  std::vector<ParameterSlot> parameters{};
};

/// One device. Thread-safe. Everything that it makes may outlive it.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual const DeviceInfo& device() const = 0;

  /// Uninitialised, aligned to 256 bytes. Zero bytes are allowed.
  [[nodiscard]] virtual std::shared_ptr<Memory> allocate(std::string name, MemoryKind kind,
                                                         std::size_t bytes) = 0;
  /// Wraps the caller's memory and finds out its kind; on the CPU backend that is `assumed`. Throws
  /// `InputError` when kernels cannot reach all of it. `owner` is dropped once nothing uses the memory.
  [[nodiscard]] virtual std::shared_ptr<Memory> adopt_memory(std::string name, void* address,
                                                             std::size_t bytes, MemoryKind assumed,
                                                             std::shared_ptr<const void> owner) = 0;

  /// Whether all of it is pinned host memory, which copies can use as it is. Never on the CPU backend.
  [[nodiscard]] virtual bool is_pinned(std::span<const std::byte> /*bytes*/) { return false; }

  /// A GPU takes one image. The CPU backend takes PTX units, and links them itself.
  /// Throws `InputError` for code that the device cannot load.
  [[nodiscard]] virtual std::shared_ptr<Module> load(const std::vector<Image>& images) = 0;
  /// Links with the driver's own linker (cuLink) into a cubin. Throws `InputError` with the linker's log.
  [[nodiscard]] virtual Image link(const std::vector<Image>& images) = 0;
  /// Wraps the caller's `CUfunction`. Throws `InputError` when the driver lays out its parameters otherwise.
  [[nodiscard]] virtual std::shared_ptr<Kernel> adopt_kernel(void* function,
                                                             const std::vector<ParameterSlot>& parameters,
                                                             std::shared_ptr<const void> owner) = 0;
  /// Takes a `CUfunction` or a `CUkernel`.
  [[nodiscard]] virtual KernelFacts inspect_kernel(void* handle, bool is_cukernel) = 0;

  /// Has a library pick its kernels, and runs nothing. Throws `InputError` when a capture function fails or
  /// the work cannot be done here, and `DeviceError` when the library fails or is missing.
  [[nodiscard]] virtual std::shared_ptr<const LibraryCall> prepare(const LibraryRequest& request) = 0;

  /// Throws `InputError` for a tensor map, unless the device is a GPU that has them.
  [[nodiscard]] virtual std::shared_ptr<const Descriptor> create_descriptor(
      const DescriptorRequest& request) = 0;

  [[nodiscard]] virtual std::shared_ptr<Event> create_event() = 0;
  /// Wraps the caller's `CUevent`.
  [[nodiscard]] virtual std::shared_ptr<Event> adopt_event(void* event,
                                                           std::shared_ptr<const void> owner) = 0;

  [[nodiscard]] virtual std::shared_ptr<Queue> create_queue() = 0;
  /// Whether no queue of ours in its context has work left, which `load` could have to wait for.
  [[nodiscard]] virtual bool is_idle() { return true; }
};

/// Whether this thread is inside a `HostFunction`, where no backend may be called.
[[nodiscard]] bool inside_host_function() noexcept;

}  // namespace hotgraph::runtime
