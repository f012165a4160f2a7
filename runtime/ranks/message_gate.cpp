#include "runtime/ranks/message_gate.hpp"

#include <array>
#include <cstddef>

#include "runtime/api/failures.hpp"
#include "runtime/cuda/kernel.hpp"
#include "runtime/cuda/module.hpp"

namespace hotgraph::ranks {
namespace {

// The host sets `halted` before it clears `code`, so they are read in the opposite order.
constexpr const char* gate_ptx = R"(.version 6.0
.target sm_50
.address_size 64
.visible .entry hotgraph_message_gate(.param .u64 p_code, .param .u64 p_halted)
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

}  // namespace

MessageGate::MessageGate(std::shared_ptr<cuda::Context> context)
    : context_(std::move(context)),
      kernel_(cuda::load_module(context_, {runtime::Image::Format::ptx, "the gate of messages", gate_ptx})
                  ->find_kernel("hotgraph_message_gate", {})) {}

void MessageGate::enqueue(const runtime::Memory& fault_record, CUstream stream) const {
  std::byte* code = fault_record.address() + offsetof(runtime::FaultRecord, code);
  std::byte* halted = fault_record.address() + offsetof(runtime::FaultRecord, halted);
  std::array<void*, 2> arguments{&code, &halted};
  const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, stream};
  context_->check(
      context_->driver().cuLaunchKernelEx(&config, dynamic_cast<const cuda::Kernel&>(*kernel_).function(),
                                          arguments.data(), nullptr),
      "recording a message");
}

}  // namespace hotgraph::ranks
