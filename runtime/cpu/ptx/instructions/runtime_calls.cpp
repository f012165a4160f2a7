#include "runtime/cpu/ptx/instructions/runtime_calls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "runtime/cpu/ptx/machine/block.hpp"
#include "runtime/cpu/ptx/machine/memory.hpp"
#include "runtime/cpu/ptx/machine/source_map.hpp"
#include "runtime/ptx/lexer.hpp"

namespace hotgraph::ptx {
namespace {

/// One lane's view of a call.
class Call {
 public:
  Call(Warp& warp, const Instruction& instruction, unsigned lane)
      : signature_(warp.frame().function->calls[instruction.immediate]),
        frame_(warp.local(lane) + warp.frame().local_base) {}

  [[nodiscard]] std::uint64_t argument(std::size_t index) const {
    std::uint64_t value = 0;
    std::memcpy(&value, frame_ + signature_.parameters[index].offset, signature_.parameters[index].bytes);
    return value;
  }

  void give(std::int32_t result) const {
    std::memcpy(frame_ + signature_.results[0].offset, &result, sizeof result);
  }

 private:
  const Signature& signature_;
  std::byte* frame_;
};

// Standard output carries the runner's results.
void print(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_lane(lanes, [&](unsigned lane) {
    const Call call{warp, instruction, lane};
    if (call.argument(0) == 0) return call.give(-1);
    const Printed printed = format_printf(warp, lane, call.argument(0), call.argument(1));
    std::fwrite(printed.text.data(), 1, printed.text.size(), stderr);
    call.give(printed.arguments);
  });
}

void fail_assertion(Warp& warp, const Instruction& instruction, Mask lanes) {
  const unsigned lane = first_lane(lanes);
  const std::string condition = read_string(warp, lane, Call{warp, instruction, lane}.argument(0));
  throw Fault{lane, fmt::format("fails the assertion '{}'", excerpt(condition))};
}

bool was_given_handle(const runtime::KernelOp& op, std::uint64_t handle) {
  return handle != 0 && std::ranges::any_of(op.handles, [&](const runtime::HandleArgument& given) {
           return given.offset + sizeof handle <= op.arguments.size() &&
                  std::memcmp(&op.arguments[given.offset], &handle, sizeof handle) == 0;
         });
}

void set_conditional(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_lane(lanes, [&](unsigned lane) {
    const Call call{warp, instruction, lane};
    if (!was_given_handle(warp.block().launch().op, call.argument(0))) {
      throw Fault{
          lane, fmt::format("calls cudaGraphSetConditional with {:#x}, which is no handle that it was given",
                            call.argument(0))};
    }
    store_to(reinterpret_cast<std::byte*>(call.argument(0)), static_cast<std::uint32_t>(call.argument(1)));
  });
}

}  // namespace

Handler runtime_call(std::string_view name, const Signature& signature) {
  constexpr Extent word{.bytes = 4};
  constexpr Extent pointer{.bytes = 8};
  if (name == "vprintf" && signature.matches({{word}, {pointer, pointer}})) return print;
  if (name == "__assertfail" && signature.matches({{}, {pointer, pointer, word, pointer, pointer}}))
    return fail_assertion;
  if (name == "cudaGraphSetConditional" && signature.matches({{}, {pointer, word}})) return set_conditional;
  throw PtxError{fmt::format("the function '{}' is not available", readable_name(name).id)};
}

}  // namespace hotgraph::ptx
