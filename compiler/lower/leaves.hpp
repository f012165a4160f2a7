#pragma once

#include "compiler/lower/catalog.hpp"
#include "compiler/plan/plan.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::lower {

/// The second step of planning: gives each of the pipeline's leaves its work, checked against the
/// signatures of kernels and callbacks. A leaf with a mistake is left with none.
void lower_leaves(plan::Plan& plan, const Catalog& catalog, Diagnostics& diagnostics);

/// What the leaf `id` would be if it were written as `source`. The plan gains kernels and nothing else.
/// Throws `PipelineError`.
[[nodiscard]] plan::Node lower_leaf(plan::Plan& plan, plan::NodeId id, const dsl::NodePtr& source,
                                    const Catalog& catalog);

}  // namespace hotgraph::lower
