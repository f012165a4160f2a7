#pragma once

#include <cstdint>
#include <optional>

#include "compiler/nodes/support/statement_layout.hpp"

namespace hotgraph::nodes {

/// Sets `is_broadcast` of each operand, and `follows_values`. At least one operand is broadcast, and so gives
/// the statement its shape. Throws `PipelineError` if flat pairing and broadcasting both fit, and differ.
void choose_pairing(StatementLayout& layout, const ir::ValueGraph& values, ir::Linearizer& linearizer);

/// NumPy's shape for the two together, or nothing.
[[nodiscard]] std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

}  // namespace hotgraph::nodes
