#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "hotgraph/array.hpp"
#include "runtime/api/cleanup.hpp"
#include "runtime/api/failures.hpp"
#include "runtime/api/process_exit.hpp"
#include "runtime/api/resources.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/cuda/kernel.hpp"
#include "runtime/cuda/library/vendor_library.hpp"
#include "runtime/cuda/memory.hpp"
#include "runtime/cuda/module.hpp"
#include "runtime/ranks/channels.hpp"
#include "runtime/ranks/watchdog.hpp"

namespace hotgraph::ranks {
namespace {

/// Stops an NCCL message from being sent after a node has failed, since peers would take the stale data as
/// valid. NCCL's kernels cannot be skipped, so a kernel before them traps, which ends all work in the CUDA
/// context. Both calls need the context current.
class FaultTrap {
 public:
  explicit FaultTrap(std::shared_ptr<cuda::Context> context);

  /// Enqueues the kernel. `fault_record` is the pinned `runtime::FaultRecord` that the graph's queue watches.
  void enqueue(const runtime::Memory& fault_record, CUstream stream) const;

 private:
  std::shared_ptr<cuda::Context> context_;
  std::shared_ptr<runtime::Kernel> kernel_;
};

// The host sets `halted` before it clears `code`, so they are read in the opposite order.
constexpr const char* trap_ptx = R"(.version 6.0
.target sm_50
.address_size 64
.visible .entry hotgraph_fault_trap(.param .u64 p_code, .param .u64 p_halted)
{
  .reg .pred failed;
  .reg .u64 at;
  .reg .b32 code, halted;
  ld.param.u64 at, [p_code];
  ld.volatile.global.b32 code, [at];
  membar.sys;
  ld.param.u64 at, [p_halted];
  ld.volatile.global.b32 halted, [at];
  or.b32 code, code, halted;
  setp.ne.b32 failed, code, 0;
  @failed trap;
  ret;
}
)";

FaultTrap::FaultTrap(std::shared_ptr<cuda::Context> context)
    : context_(std::move(context)),
      kernel_(cuda::load_module(context_, {runtime::Image::Format::ptx, "the fault trap", trap_ptx})
                  ->find_kernel("hotgraph_fault_trap", {})) {}

void FaultTrap::enqueue(const runtime::Memory& fault_record, CUstream stream) const {
  std::byte* code = fault_record.address() + offsetof(runtime::FaultRecord, code);
  std::byte* halted = fault_record.address() + offsetof(runtime::FaultRecord, halted);
  std::array<void*, 2> arguments{&code, &halted};
  const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, stream};
  context_->check(
      context_->driver().cuLaunchKernelEx(&config, dynamic_cast<const cuda::Kernel&>(*kernel_).function(),
                                          arguments.data(), nullptr),
      "recording a message");
}

using runtime::Channel;
using runtime::ChannelKind;
using runtime::Message;

/// The part of NCCL 2 that is used. It is declared here so that building needs no NCCL.
struct Nccl {
  struct Id {
    std::array<char, 128> bytes;
  };
  using Comm = void*;
  static constexpr int byte_type = 1;

  int (*get_unique_id)(Id*);
  int (*comm_init_rank)(Comm*, int ranks, Id, int rank);
  int (*all_reduce)(const void*, void*, std::size_t count, int type, int reduction, Comm, void* stream);
  int (*broadcast)(const void*, void*, std::size_t count, int type, int root, Comm, void* stream);
  int (*all_gather)(const void*, void*, std::size_t count, int type, Comm, void* stream);
  int (*send)(const void*, std::size_t count, int type, int peer, Comm, void* stream);
  int (*receive)(void*, std::size_t count, int type, int peer, Comm, void* stream);
  int (*group_start)();
  int (*group_end)();
  const char* (*get_error_string)(int);
  const char* (*get_last_error)(Comm);

  void check(int status, std::string_view action) const {
    if (status == 0) return;
    DeviceError error{fmt::format("NCCL failed while {}: {}", action, get_error_string(status))};
    if (const std::string detail = get_last_error(nullptr); !detail.empty()) error.add_note(detail);
    throw DeviceError{error};
  }
};

Nccl open_nccl(const cuda::LibraryFinder& finder) {
  const cuda::VendorLibrary library{"NCCL", std::array{"libnccl.so.2"}, finder};
  Nccl nccl{};
  library.require(nccl.get_unique_id, "ncclGetUniqueId");
  library.require(nccl.comm_init_rank, "ncclCommInitRank");
  library.require(nccl.all_reduce, "ncclAllReduce");
  library.require(nccl.broadcast, "ncclBroadcast");
  library.require(nccl.all_gather, "ncclAllGather");
  library.require(nccl.send, "ncclSend");
  library.require(nccl.receive, "ncclRecv");
  library.require(nccl.group_start, "ncclGroupStart");
  library.require(nccl.group_end, "ncclGroupEnd");
  library.require(nccl.get_error_string, "ncclGetErrorString");
  library.require(nccl.get_last_error, "ncclGetLastError");
  return nccl;
}

const Nccl& load_nccl(const cuda::BackendOptions& gpu) {
  static const Nccl nccl = open_nccl(gpu.find_library);
  return nccl;
}

int nccl_type(ElementType type) {
  using enum ElementType;
  constexpr std::array in_order{i8, u8, i32, u32, i64, u64, f16, f32, f64, bf16};
  const auto* const found = std::ranges::find(in_order, type);
  if (found == in_order.end())
    throw InputError(fmt::format("NCCL cannot reduce {}; a 'map' converts it to i32", to_string(type)));
  return static_cast<int>(found - in_order.begin());
}

int nccl_reduction(Message::Reduction reduction) {
  if (reduction == Message::Reduction::sum) return 0;
  return reduction == Message::Reduction::max ? 2 : 3;
}

std::shared_ptr<cuda::Context> open_context(const cuda::BackendOptions& gpu) {
  return runtime::make_deferred<cuda::Context>(runtime::CleanupThread::blocking, cuda::load_driver(), gpu);
}

/// NCCL waits for a partner for ever, in a launch and while it records a new connection, and cannot be called
/// back from either. So a message that waits too long ends the job.
class MessageTimer {
 public:
  /// Needs the context current.
  MessageTimer(std::shared_ptr<cuda::Context> context, const std::shared_ptr<Job>& job)
      : context_(std::move(context)),
        words_(cuda::allocate(context_, "(message timer)", MemoryKind::pinned, 2 * sizeof(std::uint32_t))),
        running_(
            word(0) = 0, limit_,
            ending(job, "the ranks must take the same way through each branch and loop that holds messages")),
        recording_(word(1) = 0, limit_,
                   ending(job, "an update that needs a new connection must be made on all ranks")) {}

  /// Calls `enqueue`, which records a message on `stream`, and times both that and each run of it.
  int time(const std::string& node, CUstream stream, const std::function<int()>& enqueue) {
    const auto store = [&](std::uint32_t ticket) {
      context_->check(
          context_->driver().cuMemsetD32Async(cuda::device_pointer(words_->address()), ticket, 1, stream),
          "recording a message");
    };
    store(running_.ticket(node));
    std::atomic_ref{word(1)} = recording_.ticket(node);
    const int status = enqueue();
    std::atomic_ref{word(1)} = 0;
    if (status == 0) store(0);
    return status;
  }

 private:
  std::uint32_t& word(std::size_t index) {
    return reinterpret_cast<std::uint32_t*>(words_->address())[index];
  }

  [[nodiscard]] Watchdog::Expired ending(const std::shared_ptr<Job>& job, const char* rule) const {
    return [job, rule, limit = limit_](const std::string& node) {
      end_job(job.get(), fmt::format("error: node '{}' has waited {} s for the other ranks\nnote: {}\nnote: "
                                     "HOTGRAPH_MESSAGE_TIMEOUT sets the limit",
                                     node, limit.count(), rule));
    };
  }

  const Watchdog::Seconds limit_ = message_timeout();
  std::shared_ptr<cuda::Context> context_;
  std::shared_ptr<runtime::Memory> words_;
  Watchdog running_;
  Watchdog recording_;
};

class NcclChannel final : public Channel {
 public:
  NcclChannel(std::shared_ptr<Job> job, cuda::BackendOptions gpu)
      : Channel(ChannelKind::stream, job ? job->placement().rank : 0, job ? job->placement().ranks : 1),
        job_(std::move(job)),
        gpu_(std::move(gpu)) {}

  void connect() const override {
    const std::scoped_lock lock{mutex_};
    if (comm_ != nullptr) return;
    // Destroying a communicator waits for every graph that holds its work and for the other ranks. So it
    // lasts as long as the process, and so must its timer, which holds a context of our own.
    static auto* const timers = new std::vector<std::shared_ptr<MessageTimer>>;
    static std::mutex timers_mutex;
    const std::shared_ptr<cuda::Context> context = open_context(gpu_);
    context->run([&] {
      timer_ = std::make_shared<MessageTimer>(context, job_);
      trap_.emplace(context);
      Nccl::Id id{};
      if (rank() == 0) nccl_.check(nccl_.get_unique_id(&id), "starting");
      if (job_) {
        const std::string first =
            job_->handshake(Purpose::connect, {id.bytes.data(), id.bytes.size()}).front();
        std::ranges::copy(first, id.bytes.begin());
      }
      Nccl::Comm comm = nullptr;
      nccl_.check(nccl_.comm_init_rank(&comm, ranks(), id, rank()), "connecting the ranks");
      comm_ = comm;
    });
    const std::scoped_lock timers_lock{timers_mutex};
    // NCCL has registered exit handlers by now, and ours must run before them.
    if (timers->empty()) std::atexit(runtime::settle_at_exit);
    timers->push_back(timer_);
  }

  void guard(const runtime::Memory& fault_record, Stream stream) const override {
    const std::scoped_lock lock{mutex_};
    trap_->enqueue(fault_record, static_cast<CUstream>(stream.native));
  }

  void carry(const std::string& node, const Message& message, const std::byte* sent, std::byte* received,
             Stream stream) const override {
    const std::scoped_lock lock{mutex_};
    const auto record = [&] { return enqueue(message, sent, received, stream.native); };
    nccl_.check(timer_->time(node, static_cast<CUstream>(stream.native), record), "recording a message");
  }

 private:
  int enqueue(const Message& message, const std::byte* sent, std::byte* received, void* stream) const {
    const std::size_t bytes = message.received.bytes();
    if (message.kind == Message::Kind::allreduce) {
      const ElementType part = part_type(message.received.type);
      return nccl_.all_reduce(received, received, bytes / size_of(part), nccl_type(part),
                              nccl_reduction(message.reduction), comm_, stream);
    }
    if (message.kind == Message::Kind::broadcast)
      return nccl_.broadcast(received, received, bytes, Nccl::byte_type, message.received.peer, comm_,
                             stream);
    if (message.kind == Message::Kind::allgather)
      return nccl_.all_gather(sent, received, message.sent.bytes(), Nccl::byte_type, comm_, stream);

    int status = nccl_.group_start();
    if (status != 0) return status;
    if (message.sent.count > 0)
      status = nccl_.send(sent, message.sent.bytes(), Nccl::byte_type, message.sent.peer, comm_, stream);
    if (status == 0 && bytes > 0)
      status = nccl_.receive(received, bytes, Nccl::byte_type, message.received.peer, comm_, stream);
    const int ended = nccl_.group_end();
    return status != 0 ? status : ended;
  }

  std::shared_ptr<Job> job_;
  cuda::BackendOptions gpu_;
  const Nccl& nccl_ = load_nccl(gpu_);
  mutable std::mutex mutex_;
  mutable std::shared_ptr<MessageTimer> timer_;
  mutable std::optional<FaultTrap> trap_;
  mutable Nccl::Comm comm_ = nullptr;
};

}  // namespace

std::shared_ptr<const Channel> make_nccl_channel(std::shared_ptr<Job> job, const cuda::BackendOptions& gpu) {
  return std::make_shared<NcclChannel>(std::move(job), gpu);
}

std::optional<std::string> find_nccl_problem(const cuda::BackendOptions& gpu) {
  try {
    load_nccl(gpu);
    return std::nullopt;
  } catch (const Error& error) {
    return error.message();
  }
}

std::string pci_address(const cuda::BackendOptions& gpu) {
  const std::shared_ptr<cuda::Context> context = open_context(gpu);
  std::string address;
  for (const CUdevice_attribute part : {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
                                        CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID}) {
    int number = 0;
    context->check(context->driver().cuDeviceGetAttribute(&number, part, context->gpu().handle),
                   "asking about a GPU");
    address += fmt::format(":{:x}", number);
  }
  return address;
}

}  // namespace hotgraph::ranks
