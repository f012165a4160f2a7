#include "runtime/cuda/placeholders.hpp"

#include "runtime/cuda/deferred_launch.hpp"
#include "runtime/cuda/event.hpp"
#include "runtime/cuda/memory.hpp"
#include "runtime/cuda/module.hpp"
#include "runtime/support/overloaded.hpp"

namespace hotgraph::cuda {
namespace {

using namespace runtime;

constexpr std::size_t scratch_span = 256;
constexpr const char* waiting_kernel_ptx = R"(.version 7.8
.target sm_90
.address_size 64
.visible .entry hotgraph_disabled() { griddepcontrol.wait; ret; }
)";
constexpr const char* empty_kernel_ptx = R"(.version 6.0
.target sm_50
.address_size 64
.visible .entry hotgraph_disabled() { ret; }
)";

}  // namespace

Op Placeholders::stand_in_for(const Op& op) {
  using Work = decltype(Op::work);
  const Overloaded stand_in{
      [&](const KernelOp& kernel) -> Work {
        return KernelOp{kernel.cluster, kernel.cooperative, kernel.priority, empty_kernel(), kernel.cluster};
      },
      [&](const CopyOp& copy) -> Work {
        return CopyOp{copy.from_kind, copy.to_kind, scratch(copy.from_kind, 0),
                      scratch(copy.to_kind, scratch_span)};
      },
      [&](const HostOp&) -> Work { return HostOp{}; },
      [&](const RecordOp&) -> Work { return RecordOp{dummy(never_awaited_)}; },
      [&](const WaitOp&) -> Work { return WaitOp{dummy(never_recorded_)}; },
      [](const auto& other) -> Work { return other; },
  };
  const std::lock_guard lock{mutex_};
  return {std::visit(stand_in, op.work), true};
}

const MemoryKernels& Placeholders::memory_kernels() {
  const std::lock_guard lock{mutex_};
  if (!memory_kernels_) memory_kernels_.emplace(context_);
  return *memory_kernels_;
}

std::shared_ptr<runtime::Kernel> Placeholders::launch_setter() {
  const std::lock_guard lock{mutex_};
  if (!launch_setter_) launch_setter_ = load_launch_setter(context_);
  return launch_setter_;
}

std::shared_ptr<runtime::Kernel> Placeholders::empty_kernel() {
  if (!empty_kernel_) {
    // A kernel that started early and did not wait would let its followers overtake the one before it.
    const bool can_wait = context_->gpu().info.architecture >= 90;
    const Image image{Image::Format::ptx, "the placeholder kernel",
                      can_wait ? waiting_kernel_ptx : empty_kernel_ptx};
    empty_kernel_ = load_module(context_, image)->find_kernel("hotgraph_disabled", {});
  }
  return empty_kernel_;
}

Span Placeholders::scratch(MemoryKind kind, std::size_t offset) {
  std::shared_ptr<Memory>& memory = scratch_.at(static_cast<std::size_t>(kind));
  if (!memory) memory = allocate(context_, "placeholder", kind, 2 * scratch_span);
  return {memory, offset, scratch_span};
}

std::shared_ptr<runtime::Event> Placeholders::dummy(std::shared_ptr<runtime::Event>& event) {
  if (!event) event = make_event(context_);
  return event;
}

}  // namespace hotgraph::cuda
