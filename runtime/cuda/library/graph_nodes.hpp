#pragma once

#include <vector>

#include "hotgraph/types.hpp"
#include "runtime/cuda/context.hpp"

namespace hotgraph::cuda {

struct GraphNode {
  CUgraphNode handle{};
  CUgraphNodeType type{};
  bool cooperative{};
  Dim3 compiled_cluster{};  ///< Its kernel's `__cluster_dims__`.
  CUgraph graph{};          ///< The one that holds it.
};

struct GraphNodes {
  /// The nodes that do work, including those of child graphs, in a topological order that is the same for a
  /// clone.
  std::vector<GraphNode> nodes;
  bool is_chain = true;     ///< Whether no two of them can run at once.
  bool has_events = false;  ///< Records and waits are not among the nodes.
};

/// Lists the nodes of a captured graph. Needs the context current.
[[nodiscard]] GraphNodes list_nodes(Context& context, CUgraph graph);

/// Puts a kernel node in the place of `node`, with its edges. Needs the context current.
void replace_node(Context& context, const GraphNode& node, const CUDA_KERNEL_NODE_PARAMS& kernel);

}  // namespace hotgraph::cuda
