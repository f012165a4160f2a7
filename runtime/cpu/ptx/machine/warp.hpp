#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "runtime/cpu/ptx/machine/code.hpp"

namespace hotgraph::ptx {

class Block;

/// Thrown by a handler: what one thread did wrong, as a phrase that follows the kernel's name.
struct Fault {
  unsigned lane{};
  std::string problem{};
};

/// A `Fault` with its thread and source line, ready for the user.
struct Failure {
  std::string message{};
};

/// The element of a row that holds a `T`.
template <class T>
using Cell = std::conditional_t<(sizeof(T) > 4), std::uint64_t, std::uint32_t>;

/// One activation of a function, shared by the lanes that entered it through the same call.
struct Frame {
  const Function* function{};
  Frame* parent{};
  const Instruction* call{};
  Mask lanes{};  ///< Those inside it or deeper. With none, the frame is spare.
  unsigned depth{};
  std::size_t local_base{};
  Storage registers{};
};

struct BarrierRequest {
  std::uint32_t id{};
  std::uint32_t threads{};  ///< 0 for all that have not exited.
  bool waits{};
};

/// The values that lanes exchange in a shuffle, a vote or a barrier's reduction.
struct Exchange {
  std::array<std::uint64_t, warp_size> values{};
  std::array<Mask, warp_size> members{};
  Mask votes{};
  Mask present{};  ///< The lanes of the operation that is being finished.
  std::uint32_t true_threads{};
  std::uint32_t arrived_threads{};
  /// The registers of a tensor-core instruction; empty until there is one.
  std::vector<std::array<std::uint64_t, warp_size>> fragments{};
};

/// 32 threads. Lanes that are at the same instruction run together; such a group is a strand, and a divergent
/// branch splits it.
class Warp {
 public:
  enum class Status : std::uint8_t { finished, at_barrier, spinning };

  Warp(Block& block, unsigned index);

  /// Makes the next `run` begin the kernel afresh.
  void reset() { started_ = false; }
  /// Runs until no lane can go on. Throws `Failure`.
  Status run();
  /// After `Status::at_barrier`.
  [[nodiscard]] const BarrierRequest& barrier() const { return strands_.front().barrier; }
  void leave_barrier();
  /// Throws a `Failure` that names the first waiting thread.
  [[noreturn]] void fail_waiting(const std::string& problem) const;
  /// Thread-instructions since the last call.
  [[nodiscard]] std::uint64_t take_executed();

  // The rest is for handlers.

  template <class T>
  [[nodiscard]] Cell<T>* row(Slot slot) const {
    return reinterpret_cast<Cell<T>*>(banks_[slot.constant] + slot.offset);
  }
  [[nodiscard]] Mask predicate(Slot slot) const { return *row<Mask>(slot) ^ (Mask{0} - slot.negated); }
  void set_predicate(Slot slot, Mask value, Mask lanes) const {
    Mask& bits = *row<Mask>(slot);
    bits = (bits & ~lanes) | ((value ^ (Mask{0} - slot.negated)) & lanes);
  }

  [[nodiscard]] Block& block() const { return block_; }
  [[nodiscard]] unsigned index() const { return index_; }
  [[nodiscard]] Mask live() const { return live_; }
  [[nodiscard]] const Frame& frame() const { return *frame_; }
  [[nodiscard]] Exchange& exchange() { return exchange_; }
  [[nodiscard]] const std::array<std::uint32_t, warp_size>& thread_index(unsigned axis) const {
    return thread_index_[axis];
  }
  [[nodiscard]] std::byte* local(unsigned lane) { return data_of(local_) + lane * local_stride_; }
  [[nodiscard]] std::size_t local_stride() const { return local_stride_; }

  void branch(Mask lanes, std::uint64_t target);
  void call(Mask lanes, const Instruction& instruction, const Function& callee);
  void return_to_caller(Mask lanes);
  void exit(Mask lanes);
  /// Runs `instruction.then` once all of each lane's `Exchange::members` have arrived.
  void sync_lanes(Mask lanes, const Instruction& instruction);
  void wait_at_barrier(Mask lanes, const BarrierRequest& request);
  /// The lanes read memory that another thread may change, so a loop around this may be a spin wait.
  void note_poll() { polled_ = true; }

 private:
  enum class State : std::uint8_t { ready, yielded, syncing, at_barrier };

  struct Strand {
    Frame* frame{};
    const Instruction* next{};
    Mask lanes{};
    State state{};
    BarrierRequest barrier{};
  };

  void start();
  bool choose_strand();
  void run_strand();
  Status pause();
  void add(const Strand& strand);
  void divert(const Strand& strand);
  void enter(Frame& frame);
  void count_step();
  void resume(State state, Mask lanes);
  void release_synced_lanes();
  Frame& open_frame(const Function& function, Frame* parent, const Instruction* call, Mask lanes);
  void reserve_local(std::size_t bytes);
  void copy_local(Mask lanes, const Frame& from, const std::vector<Extent>& sources, const Frame& to,
                  const std::vector<Extent>& targets);
  [[noreturn]] void fail(const Fault& fault, const Frame& frame, const Instruction& instruction) const;

  // The running strand, which is not in `strands_`.
  std::array<std::byte*, 2> banks_{};  ///< Its registers and its constants.
  Frame* frame_{};
  const Instruction* next_{};
  Mask active_{};
  std::uint32_t rank_limit_{};  ///< Where it stops, to let another strand catch up.

  Block& block_;
  unsigned index_;
  Mask threads_{};
  Mask live_{};
  bool started_{};
  bool polled_{};
  unsigned spins_{};
  unsigned steps_{};
  std::uint64_t executed_{};
  std::vector<Strand> strands_;
  std::vector<std::unique_ptr<Frame>> frames_;
  Storage local_;
  std::size_t local_stride_{};
  std::array<std::array<std::uint32_t, warp_size>, 3> thread_index_{};
  Exchange exchange_;
};

}  // namespace hotgraph::ptx
