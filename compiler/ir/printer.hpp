#pragma once

#include <string>

#include "compiler/ir/plan.hpp"

namespace hotgraph::ir {

/// The plan as text, with as much as the passes so far have filled in. `#3` is a node, and `%3` an op.
[[nodiscard]] std::string print(const Plan& plan);

/// Bound ops as text. It shows memory by name and offset, so it is the same from run to run.
[[nodiscard]] std::string print(const runtime::OpGraph& ops);

/// Why the edge is there: `reads 'x' after a write`.
[[nodiscard]] std::string explain(const Plan& plan, const Edge& edge);

/// Throws an internal error that names the first rule of plan.hpp that the plan breaks.
void verify(const Plan& plan);

}  // namespace hotgraph::ir
