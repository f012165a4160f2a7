#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "runtime/cpu/ptx/machine/source_map.hpp"
#include "runtime/cpu/ptx/machine/warp.hpp"

// A warp's call stacks: its frames, and the local memory of its lanes.

namespace hotgraph::ptx {
namespace {

constexpr unsigned deepest_call = 1024;

[[noreturn]] void overflow_stack(const Function& callee, unsigned depth, Mask lanes) {
  throw Fault{
      first_lane(lanes),
      fmt::format("overflows its stack by calling '{}' at depth {}: a thread may nest {} calls and use "
                  "{} bytes of local memory",
                  readable_name(callee.routine->name).id, depth, deepest_call, most_local_bytes)};
}

}  // namespace

// Registers and local memory start as zeros, so that a kernel that reads them unset fails the same way each
// run.
Frame& Warp::open_frame(const Function& function, Frame* parent, const Instruction* call, Mask lanes) {
  auto found = std::ranges::find_if(frames_, [&](const auto& frame) {
    return frame->lanes != 0 && frame->parent == parent && frame->call == call &&
           frame->function == &function;
  });
  if (found == frames_.end()) {
    const unsigned depth = parent != nullptr ? parent->depth + 1 : 0;
    const std::size_t base = parent != nullptr ? align_up(parent->local_base + parent->function->local_bytes,
                                                          function.local_alignment)
                                               : 0;
    if (depth > deepest_call || base + function.local_bytes > most_local_bytes) {
      overflow_stack(function, depth, lanes);
    }
    reserve_local(base + function.local_bytes);
    found = std::ranges::find_if(frames_, [](const auto& frame) { return frame->lanes == 0; });
    if (found == frames_.end()) found = frames_.insert(found, std::make_unique<Frame>());
    Storage registers = std::move((*found)->registers);
    registers.resize(std::max(registers.size(), lines_for(function.register_bytes + 1)));
    std::memset(registers.data(), 0, function.register_bytes);
    **found = {&function, parent, call, 0, depth, base, std::move(registers)};
  }
  Frame& frame = **found;
  frame.lanes |= lanes;
  if (function.local_bytes != 0) {
    for_each_lane(
        lanes, [&](unsigned lane) { std::memset(local(lane) + frame.local_base, 0, function.local_bytes); });
  }
  return frame;
}

void Warp::reserve_local(std::size_t bytes) {
  if (bytes <= local_stride_) return;
  // An odd number of cache lines keeps the lanes out of each other's cache sets.
  const std::size_t lines = lines_for(std::max(bytes, 2 * local_stride_)) | 1;
  Storage grown(lines * warp_size);
  for (unsigned lane = 0; lane < warp_size && local_stride_ != 0; ++lane) {
    std::memcpy(&grown[lane * lines], local(lane), local_stride_);
  }
  local_ = std::move(grown);
  local_stride_ = lines * sizeof(CacheLine);
}

void Warp::copy_local(Mask lanes, const Frame& from, const std::vector<Extent>& sources, const Frame& to,
                      const std::vector<Extent>& targets) {
  for (std::size_t i = 0; i < sources.size(); ++i) {
    for_each_lane(lanes, [&](unsigned lane) {
      std::copy_n(local(lane) + from.local_base + sources[i].offset, sources[i].bytes,
                  local(lane) + to.local_base + targets[i].offset);
    });
  }
}

}  // namespace hotgraph::ptx
