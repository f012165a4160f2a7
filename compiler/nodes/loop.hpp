#pragma once

#include <utility>
#include <vector>

#include "compiler/nodes/support/node_body.hpp"

namespace hotgraph::nodes {

/// `while`, or `repeat`, which has no condition and whose count is `limit`.
struct LoopNode final : ContainerNode {
  using Swaps = std::vector<std::pair<dsl::ExprPtr, dsl::ExprPtr>>;

  Swaps swaps;
  dsl::ExprPtr index;
  dsl::ExprPtr condition;
  dsl::ExprPtr limit;
  dsl::ExprPtr check_every;
  bool stops_at_limit = true;  ///< `on_limit: stop`; always so for `repeat`.

  LoopNode(const dsl::Reader& reader, const dsl::Fields& fields);
  void expand(Expander& expander, ir::NodeId id, const Site& site) const override;
  void lower(ControlFlowBuilder& builder, ir::NodeId written, const CopySite& site) const override;
};

}  // namespace hotgraph::nodes
