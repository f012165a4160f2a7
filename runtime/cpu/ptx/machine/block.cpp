#include "runtime/cpu/ptx/machine/block.hpp"

#include <fmt/core.h>

#include <cstring>

namespace hotgraph::ptx {

Block::Block(const Launch& launch, std::function<void(std::uint64_t)> checkpoint)
    : launch_(launch), checkpoint_(std::move(checkpoint)), shared_(launch.code.shared) {
  std::size_t lines = 0;
  for (Region& region : shared_) {
    if (region.begin == dynamic_shared_address) region.bytes = launch.op.shared_bytes;
    lines += lines_for(region.bytes);
  }
  shared_memory_.resize(lines);
  std::byte* free = data_of(shared_memory_);
  for (Region& region : shared_) {
    region.host = free;
    free += lines_for(region.bytes) * sizeof(CacheLine);
  }

  const auto warps = static_cast<unsigned>(align_up(launch.op.block.volume(), warp_size) / warp_size);
  warps_.reserve(warps);
  for (unsigned i = 0; i < warps; ++i) warps_.emplace_back(*this, i);
}

void Block::start(std::uint64_t index) {
  const Dim3 grid = launch_.op.grid;
  index_ = index;
  position_ = {static_cast<std::uint32_t>(index % grid.x),
               static_cast<std::uint32_t>(index / grid.x % grid.y),
               static_cast<std::uint32_t>(index / grid.x / grid.y)};
  if (!shared_memory_.empty())
    std::memset(shared_memory_.data(), 0, shared_memory_.size() * sizeof(CacheLine));
  barriers_ = {};
  waiting_ = 0;
  live_ = all_lanes >> (warp_size - warps_.size());
  for (Warp& warp : warps_) warp.reset();
}

bool Block::advance() {
  bool spinning = false;
  while (live_ != 0 && !spinning) {
    if (waiting_ == live_) fail_deadlocked();
    for_each_lane(live_ & ~waiting_, [&](unsigned index) {
      switch (warps_[index].run()) {
        case Warp::Status::finished:
          live_ &= ~lane_bit(index);
          if (waiting_ == 0) break;
          for (Barrier& barrier : barriers_) release_if_complete(barrier);
          break;
        case Warp::Status::at_barrier:
          arrive(warps_[index]);
          break;
        case Warp::Status::spinning:
          spinning = true;
          break;
      }
    });
  }
  return live_ == 0;
}

// As on a GPU, a barrier counts whole warps, and a warp arrives when all of its live threads have.
void Block::arrive(Warp& warp) {
  const BarrierRequest request = warp.barrier();
  Barrier& barrier = barriers_[request.id];
  ++barrier.arrived_warps;
  barrier.expected_threads = request.threads;
  barrier.arrived_threads += std::popcount(warp.live());
  barrier.true_threads += std::popcount(warp.exchange().votes & warp.live());
  if (request.waits) {
    barrier.waiting |= lane_bit(warp.index());
    waiting_ |= lane_bit(warp.index());
  } else {
    warp.leave_barrier();
  }
  release_if_complete(barrier);
}

void Block::release_if_complete(Barrier& barrier) {
  const unsigned expected =
      barrier.expected_threads != 0 ? barrier.expected_threads : std::popcount(live_) * warp_size;
  if (barrier.arrived_warps * warp_size < expected) return;
  for_each_lane(barrier.waiting, [&](unsigned index) {
    warps_[index].exchange().arrived_threads = barrier.arrived_threads;
    warps_[index].exchange().true_threads = barrier.true_threads;
    warps_[index].leave_barrier();
  });
  waiting_ &= ~barrier.waiting;
  barrier = {};
}

void Block::fail_deadlocked() const {
  const Warp& warp = warps_[first_lane(waiting_)];
  const std::uint32_t id = warp.barrier().id;
  warp.fail_waiting(
      fmt::format("waits at barrier {}, which can never complete: {} threads have arrived, and all "
                  "others have exited or wait at another barrier",
                  id, barriers_[id].arrived_threads));
}

std::uint64_t Block::take_executed() {
  std::uint64_t executed = 0;
  for (Warp& warp : warps_) executed += warp.take_executed();
  return executed;
}

bool Block::holds(const void* host) const {
  const auto distance =
      reinterpret_cast<std::uintptr_t>(host) - reinterpret_cast<std::uintptr_t>(shared_memory_.data());
  return distance < shared_memory_.size() * sizeof(CacheLine);
}

}  // namespace hotgraph::ptx
