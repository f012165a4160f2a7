#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "runtime/api/ops.hpp"
#include "runtime/cpu/ptx/machine/code.hpp"

namespace hotgraph::ptx {

/// What all blocks of one launch share.
struct Launch {
  Launch(const KernelCode& kernel, const runtime::KernelOp& launched);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  const KernelCode& code;
  const runtime::KernelOp& op;
  /// The op's accesses, by address, joined where they touch.
  std::vector<Region> readable;
  std::vector<Region> writable;
  /// Where cooperative groups count the blocks that have reached a grid sync.
  alignas(64) std::array<std::byte, 64> grid_workspace{};
};

/// The most blocks of a cooperative launch: what an H100 can hold at once.
[[nodiscard]] std::uint64_t resident_blocks(std::uint64_t threads_per_block, std::size_t shared_bytes);

/// Runs all blocks and returns the thread-instructions executed. Throws `Cancelled`, or the `Failure` of the
/// lowest block that fails.
std::uint64_t run_grid(const Launch& launch, const std::atomic<bool>& cancel);

}  // namespace hotgraph::ptx
