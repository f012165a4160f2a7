#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/plan.hpp"

namespace hotgraph::passes {

/// Over all lanes. Longer kernels are bound by arithmetic, and slow to compile.
inline constexpr std::size_t most_fused_terms = 2048;
/// Every driver takes 512.
inline constexpr std::size_t most_fused_inputs = 500;

/// Generated kernels with neighbouring ops that one kernel can stand in for, whatever the params.
struct FusedNodes {
  std::vector<ir::NodeId> nodes{};
  /// The nodes before it are statements over one number of elements; one thread runs the others.
  std::size_t tail_start{};
  /// The distinct buffers and slices that those statements take element by element.
  std::vector<ElementType> arrays{};
  /// For each of those statements and each of its operands, an index into `arrays`, or `none`.
  std::vector<std::vector<std::uint32_t>> operand_arrays{};
  std::vector<std::uint32_t> late_arrays{};  ///< As in `codegen::FusionRequest`.
  std::uint32_t lanes{};                     ///< How many neighbours a thread takes at a time.
  bool tail_waits{};

  // By node, for a kernel over rows alone. See `codegen::FusedPart`.
  std::vector<codegen::Layout> row_layouts{};
  std::vector<bool> is_per_row{};
  bool may_be_dense{};  ///< Whether such a kernel is worth compiling a lean version of.
};

}  // namespace hotgraph::passes
