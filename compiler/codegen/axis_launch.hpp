#pragma once

#include <cstdint>

#include "compiler/codegen/statements.hpp"

// How a reduction along an axis is spread over threads. That fixes the order of its sums, so it follows from
// the shape alone, and is the same in a fused kernel.

namespace hotgraph::codegen {

/// The bound on the block of every such kernel.
inline constexpr std::uint32_t axis_threads = 512;
/// How many elements a thread takes at a time, as a run.
inline constexpr std::uint32_t row_lanes = 8;
/// How many such runs of each array a thread of a fused kernel keeps in registers.
inline constexpr std::uint32_t held_runs = 4;
/// The longest row that the threads of one block hold in that way.
inline constexpr std::int64_t longest_held_row = axis_threads * row_lanes * held_runs;

struct AxisShape {
  std::int64_t outputs{};
  std::int64_t length{};  ///< Of the axis.
  std::int64_t inner{};   ///< The product of the axes after it.
};

struct AxisLaunch {
  std::int64_t blocks{};
  std::uint32_t threads{};
  std::uint32_t team{};    ///< The threads of a block that share an output: a power of two, or all of them.
  std::uint32_t splits{};  ///< The blocks that share an output.
};

/// For a reduction that has at least one output.
[[nodiscard]] AxisLaunch axis_launch(Layout::Over over, const AxisShape& shape);
/// How many totals the blocks of a split axis leave for the last one, at most.
[[nodiscard]] std::size_t most_split_totals(Layout::Over over);
/// Whether such rows are whole runs that fill most of their teams' registers. See `FusionRequest::is_lean`.
[[nodiscard]] bool are_dense(std::int64_t rows, std::int64_t length);

}  // namespace hotgraph::codegen
