#pragma once

#include <memory>

#include "runtime/api/ops.hpp"
#include "runtime/cuda/placeholders.hpp"
#include "runtime/cuda/timeline.hpp"

// Adding nodes to a stream capture that is under way. Both need the context current.

namespace hotgraph::cuda {

/// Adds a copy of `graph` as a child, behind what `stream` has captured so far.
void add_graph_to_capture(Context& context, CUstream stream, CUgraph graph);

/// As `Queue::add_to_capture`. The nodes go into the caller's graph itself, since a child graph cannot hold
/// conditional nodes.
void add_ops_to_capture(Timeline& timeline, const std::shared_ptr<Placeholders>& placeholders,
                        CUstream stream, runtime::OpGraph ops, std::shared_ptr<const void> also_used);

}  // namespace hotgraph::cuda
