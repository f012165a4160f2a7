#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/cpu/ptx/machine/grid.hpp"
#include "runtime/cpu/ptx/machine/warp.hpp"

namespace hotgraph::ptx {

inline constexpr unsigned barriers_per_block = 16;

/// The warps, shared memory and barriers of a thread block. One object runs many blocks in turn, on one
/// thread at a time.
class Block {
 public:
  /// `checkpoint` is called now and then with the block's index, and may throw to stop it for good.
  Block(const Launch& launch, std::function<void(std::uint64_t)> checkpoint);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  void start(std::uint64_t index);
  /// Returns true when all threads have exited, and false when some poll memory that another block may have
  /// to change. Throws `Failure`.
  bool advance();
  /// Thread-instructions since the last call.
  [[nodiscard]] std::uint64_t take_executed();

  void checkpoint() const { checkpoint_(index_); }
  [[nodiscard]] const Launch& launch() const { return launch_; }
  [[nodiscard]] std::uint64_t index() const { return index_; }
  [[nodiscard]] Dim3 position() const { return position_; }
  /// By address.
  [[nodiscard]] const std::vector<Region>& shared() const { return shared_; }
  [[nodiscard]] bool holds(const void* host) const;

 private:
  using WarpSet = std::uint32_t;

  struct Barrier {
    WarpSet waiting{};
    unsigned arrived_warps{};
    std::uint32_t expected_threads{};  ///< 0 for all that have not exited.
    std::uint32_t arrived_threads{};
    std::uint32_t true_threads{};
  };

  void arrive(Warp& warp);
  void release_if_complete(Barrier& barrier);
  [[noreturn]] void fail_deadlocked() const;

  const Launch& launch_;
  std::function<void(std::uint64_t)> checkpoint_;
  std::uint64_t index_{};
  Dim3 position_;
  std::vector<Warp> warps_;
  WarpSet live_{};
  WarpSet waiting_{};
  std::array<Barrier, barriers_per_block> barriers_{};
  Storage shared_memory_;
  std::vector<Region> shared_;
};

}  // namespace hotgraph::ptx
