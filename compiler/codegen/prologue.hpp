#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/codegen/generated_kernel.hpp"

// A *prologue* is a kernel of one thread that runs just before a user's kernel. It writes that kernel's
// pointer tables, and the `runtime::LaunchRecord` of a launch that depends on elements of buffers.

namespace hotgraph::codegen {

/// One axis of the grid or one scalar argument, computed from elements.
struct DeferredValue {
  TypedExpr expr{};
  std::uint32_t offset{};  ///< In the prologue's area.
  bool is_axis{};
  std::optional<ElementType> type{};  ///< Of an argument. Nothing for a `bool`.
};

/// How the value of an axis becomes a number of blocks. It takes one parameter.
struct AxisRule {
  std::uint32_t per_block{};  ///< The threads of a block if the value counts threads, and otherwise 1.
  std::uint32_t most_blocks{};
};

/// Its parameters take 8 bytes each. They are the address of its area, the words that it copies there, and
/// for each value its `inputs`, followed by an `AxisRule` if it is an axis.
struct Prologue {
  std::string name{};
  std::string source{};
  std::vector<std::vector<Input>> inputs{};
  std::size_t parameters{};
};

/// After a fault, the record's grid has no blocks. Throws `PipelineError` for what the types rule out.
[[nodiscard]] Prologue generate_prologue(std::size_t words, std::span<const DeferredValue> values);

}  // namespace hotgraph::codegen
