#include "runtime/cpu/ptx/machine/warp.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/cpu/ptx/machine/block.hpp"
#include "runtime/cpu/ptx/machine/simd.hpp"
#include "runtime/cpu/ptx/machine/source_map.hpp"

namespace hotgraph::ptx {
namespace {

/// Loop turns and calls between two looks at the cancel flag.
constexpr unsigned steps_per_checkpoint = 128;
/// Turns of a polling loop before other threads get theirs. Yielding at once would split up lanes that only
/// use atomics in an ordinary loop.
constexpr unsigned spins_per_turn = 32;

}  // namespace

Warp::Warp(Block& block, unsigned index) : block_(block), index_(index) {
  const Dim3 size = block.launch().op.block;
  const unsigned first = index * warp_size;
  Dim3 thread{first % size.x, first / size.x % size.y, first / size.x / size.y};
  for (unsigned lane = 0; lane < warp_size && thread.z < size.z; ++lane) {
    threads_ |= lane_bit(lane);
    thread_index_[0][lane] = thread.x;
    thread_index_[1][lane] = thread.y;
    thread_index_[2][lane] = thread.z;
    if (++thread.x < size.x) continue;
    thread.x = 0;
    if (++thread.y < size.y) continue;
    thread.y = 0;
    ++thread.z;
  }
}

void Warp::start() {
  started_ = true;
  live_ = threads_;
  polled_ = false;
  spins_ = 0;
  const Function& entry = *block_.launch().code.entry;
  strands_.push_back({&open_frame(entry, nullptr, nullptr, live_), entry.code.data(), live_});
}

Warp::Status Warp::run() {
  if (!started_) start();
  try {
    while (choose_strand()) run_strand();
  } catch (const Fault& fault) {
    fail(fault, *frame_, next_[-1]);
  }
  return pause();
}

// The deepest and earliest strand goes first, so that it catches up with the others and joins them.
bool Warp::choose_strand() {
  release_synced_lanes();
  auto chosen = strands_.end();
  for (auto strand = strands_.begin(); strand != strands_.end(); ++strand) {
    if (strand->state != State::ready) continue;
    if (chosen == strands_.end() || std::pair{chosen->frame->depth, strand->next->rank} <
                                        std::pair{strand->frame->depth, chosen->next->rank}) {
      chosen = strand;
    }
  }
  if (chosen == strands_.end()) return false;
  enter(*chosen->frame);
  next_ = chosen->next;
  active_ = chosen->lanes;
  strands_.erase(chosen);

  rank_limit_ = std::numeric_limits<std::uint32_t>::max();
  for (const Strand& other : strands_) {
    if (other.state == State::ready && other.frame == frame_) {
      rank_limit_ = std::min(rank_limit_, other.next->rank);
    }
  }
  return true;
}

void Warp::run_strand() {
  const Mask active = active_;
  std::uint64_t statements = 0;
  do {
    const Instruction& instruction = *next_++;
    statements += static_cast<unsigned>(instruction.starts_statement);
    const Mask lanes = active & predicate(instruction.guard);
    if (lanes != 0) instruction.run(*this, instruction, lanes);
  } while (rank_limit_ != 0 && next_->rank < rank_limit_);
  executed_ += statements * std::popcount(active);
  if (active_ != 0) add({frame_, next_, active_});
}

Warp::Status Warp::pause() {
  if (strands_.empty()) return Status::finished;
  if (std::ranges::count(strands_, State::yielded, &Strand::state) != 0) {
    resume(State::yielded, all_lanes);
    return Status::spinning;
  }
  for (const Strand& strand : strands_) {
    const unsigned lane = first_lane(strand.lanes);
    if (strand.state == State::syncing) {
      fail({lane, fmt::format("waits for the lanes {:#010x} of its warp, and some of them can never arrive",
                              exchange_.members[lane])},
           *strand.frame, strand.next[-1]);
    }
  }
  for (const Strand& strand : strands_) {
    if (strand.barrier.id == barrier().id) continue;
    fail_waiting(
        fmt::format("waits at barrier {}, which can never complete: other threads of its warp wait at "
                    "barrier {}",
                    barrier().id, strand.barrier.id));
  }
  return Status::at_barrier;
}

void Warp::add(const Strand& strand) {
  for (Strand& other : strands_) {
    if (other.next == strand.next && other.frame == strand.frame && other.state == strand.state &&
        other.barrier.id == strand.barrier.id) {
      other.lanes |= strand.lanes;
      return;
    }
  }
  strands_.push_back(strand);
}

void Warp::divert(const Strand& strand) {
  active_ &= ~strand.lanes;
  rank_limit_ = 0;
  add(strand);
}

void Warp::enter(Frame& frame) {
  frame_ = &frame;
  // No instruction writes to a constant.
  banks_ = {data_of(frame.registers), data_of(const_cast<Storage&>(frame.function->constants))};
}

void Warp::count_step() {
  if (++steps_ % steps_per_checkpoint == 0) block_.checkpoint();
}

void Warp::branch(Mask lanes, std::uint64_t target) {
  const Instruction* const to = &frame_->function->code[target];
  if (to < next_) {
    count_step();
    if (std::exchange(polled_, false) && ++spins_ % spins_per_turn == 0) {
      return divert({frame_, to, lanes, State::yielded});
    }
  }
  if (lanes != active_) return divert({frame_, to, lanes});
  next_ = to;
}

void Warp::exit(Mask lanes) {
  for (Frame* frame = frame_; frame != nullptr; frame = frame->parent) frame->lanes &= ~lanes;
  live_ &= ~lanes;
  active_ &= ~lanes;
  rank_limit_ = 0;
}

void Warp::sync_lanes(Mask lanes, const Instruction& instruction) {
  Mask awaited = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    awaited |= exchange_.members[lane] & lane_mask<Mask>(lanes, lane);
  }
  if ((awaited & live_ & ~lanes) != 0) return divert({frame_, next_, lanes, State::syncing});
  exchange_.present = lanes;
  instruction.then(*this, instruction, lanes);
}

// Lanes synchronise when they wait in the same kind of operation with the same mask, wherever in the code
// that is.
void Warp::release_synced_lanes() {
  Mask unexamined = 0;
  std::array<Handler, warp_size> kinds;
  for (const Strand& strand : strands_) {
    if (strand.state != State::syncing) continue;
    unexamined |= strand.lanes;
    for_each_lane(strand.lanes, [&](unsigned lane) { kinds[lane] = strand.next[-1].then; });
  }
  while (unexamined != 0) {
    const unsigned leader = first_lane(unexamined);
    const Mask members = exchange_.members[leader];
    Mask group = 0;
    for_each_lane(unexamined, [&](unsigned lane) {
      if (kinds[lane] == kinds[leader] && exchange_.members[lane] == members) group |= lane_bit(lane);
    });
    unexamined &= ~group;
    if ((members & live_ & ~group) != 0) continue;
    exchange_.present = group;
    resume(State::syncing, group);
  }
}

void Warp::resume(State state, Mask lanes) {
  while (true) {
    const auto waiting = std::ranges::find_if(
        strands_, [&](const Strand& strand) { return strand.state == state && (strand.lanes & lanes) != 0; });
    if (waiting == strands_.end()) return;
    const Strand resumed{waiting->frame, waiting->next, waiting->lanes & lanes};
    waiting->lanes &= ~lanes;
    if (waiting->lanes == 0) strands_.erase(waiting);
    if (state != State::yielded && resumed.next[-1].then != nullptr) {
      enter(*resumed.frame);
      resumed.next[-1].then(*this, resumed.next[-1], resumed.lanes);
    }
    add(resumed);
  }
}

void Warp::wait_at_barrier(Mask lanes, const BarrierRequest& request) {
  divert({frame_, next_, lanes, State::at_barrier, request});
}

void Warp::leave_barrier() { resume(State::at_barrier, all_lanes); }

void Warp::call(Mask lanes, const Instruction& instruction, const Function& callee) {
  count_step();
  Frame& frame = open_frame(callee, frame_, &instruction, lanes);
  copy_local(lanes, *frame_, frame_->function->calls[instruction.immediate].parameters, frame,
             callee.signature.parameters);
  divert({&frame, callee.code.data(), lanes});
}

void Warp::return_to_caller(Mask lanes) {
  Frame* const caller = frame_->parent;
  if (caller == nullptr) return exit(lanes);
  copy_local(lanes, *frame_, frame_->function->signature.results, *caller,
             caller->function->calls[frame_->call->immediate].results);
  frame_->lanes &= ~lanes;
  divert({caller, frame_->call + 1, lanes});
}

std::uint64_t Warp::take_executed() { return std::exchange(executed_, 0); }

void Warp::fail_waiting(const std::string& problem) const {
  const Strand& strand =
      *std::ranges::min_element(strands_, {}, [](const Strand& s) { return first_lane(s.lanes); });
  fail({first_lane(strand.lanes), problem}, *strand.frame, strand.next[-1]);
}

void Warp::fail(const Fault& fault, const Frame& frame, const Instruction& instruction) const {
  std::vector<Site> stack{{frame.function->unit, instruction.statement}};
  for (const Frame* callee = &frame; callee->parent != nullptr; callee = callee->parent) {
    stack.push_back({callee->parent->function->unit, callee->call->statement});
  }
  const Dim3 position = block_.position();
  throw Failure{fmt::format("kernel '{}' {}; in block ({}, {}, {}), thread ({}, {}, {}), at {}",
                            readable_name(block_.launch().code.entry->routine->name).id, fault.problem,
                            position.x, position.y, position.z, thread_index_[0][fault.lane],
                            thread_index_[1][fault.lane], thread_index_[2][fault.lane], users_line(stack))};
}

}  // namespace hotgraph::ptx
