#pragma once

#include <vector>

#include "compiler/ir/plan.hpp"

// Nodes that have traded places in their list can keep their ops in a live graph. This only proposes which
// ops those are; `schedule` sees whether the edges allow it.

namespace hotgraph::passes {

/// For each node, its counterpart in the same list of `earlier`: the one with its id, or else with its text,
/// or else the next of its kind. Empty when some have none.
[[nodiscard]] std::vector<ir::NodeId> match_nodes(const ir::Plan& plan, const ir::Plan& earlier);

}  // namespace hotgraph::passes
