#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/api/library.hpp"
#include "runtime/cuda/library/graph_nodes.hpp"
#include "runtime/cuda/library/helper_kernels.hpp"

namespace hotgraph::cuda {

/// The result of a stream capture, ready to be a child graph.
///
/// `cuGraphExecChildGraphNodeSetParams` needs the same topology, but a library launches more or fewer kernels
/// as the sizes change. So a chain of kernels is copied into a chain of a fixed length, whose spare nodes are
/// disabled. Any other graph keeps the topology that it was captured with. Memset nodes become kernels.
class CapturedGraph {
 public:
  /// A null `captured` means no work. Throws `InputError` for nodes that are not allowed where `request` is,
  /// such as in a conditional's body. Needs the context current.
  CapturedGraph(const std::shared_ptr<Context>& context, std::shared_ptr<const HelperKernels> helpers,
                Owned<CUgraph> captured, const runtime::LibraryRequest& request,
                const CapturedGraph* replaces);

  [[nodiscard]] CUgraph graph() const { return chain_ ? chain_.get() : captured_.get(); }
  /// The nodes that do the work. They come first in `list_nodes` of the graph, and the rest are spare.
  [[nodiscard]] const std::vector<GraphNode>& working_nodes() const { return nodes_; }
  [[nodiscard]] std::string form() const;
  [[nodiscard]] const HelperKernels& helpers() const { return *helpers_; }

 private:
  void copy_to_chain(Context& context);

  std::shared_ptr<const HelperKernels> helpers_;
  Owned<CUgraph> captured_;  ///< The library may have tied resources to it.
  Owned<CUgraph> chain_;
  std::size_t chain_length_ = 0;
  std::vector<GraphNode> nodes_;
};

/// The child graph node of a library op. All calls need the context current.
class LibraryNode {
 public:
  /// `node` holds a clone of a recording's graph.
  LibraryNode(Context& context, CUgraphNode node);

  /// Updates the child graph in `exec`, and returns the driver's status.
  [[nodiscard]] CUresult replace(CUgraphExec exec, const CapturedGraph& recording);

  /// Enables the working nodes and disables the spare ones. Call it right after `exec` was instantiated or
  /// updated with `recording`.
  void set_switches(CUgraphExec exec, const std::string& name, const CapturedGraph& recording, bool enabled);

 private:
  void settle_clusters(const std::vector<GraphNode>& next);
  [[nodiscard]] CUresult silence(CUgraphExec exec, std::size_t at, const CapturedGraph& recording) const;

  Context& context_;
  CUgraphNode node_;
  std::vector<GraphNode> nodes_;
  std::vector<bool> switched_off_;
  std::vector<bool> has_had_cluster_;
};

}  // namespace hotgraph::cuda
