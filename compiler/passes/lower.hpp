#pragma once

#include "compiler/nodes/support/node_builder.hpp"

namespace hotgraph::passes {

/// What the leaf `id` would be if it were written as `source`, but for its scratch memory. The plan gains
/// kernels and nothing else. Throws `PipelineError`.
[[nodiscard]] ir::Node lower_leaf(ir::Plan& plan, ir::NodeId id, const dsl::NodePtr& source,
                                  const nodes::LoweringContext& context);

}  // namespace hotgraph::passes
