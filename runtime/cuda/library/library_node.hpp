#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/cuda/library/recording.hpp"

namespace hotgraph::cuda {

/// The nodes of a library op: a child graph, or, when it is inlined, a chain of kernels in the enclosing
/// graph. All calls need the context current.
class LibraryNode {
 public:
  /// Adds them to `graph`. Work that is not a chain of kernels is a child graph even if `is_inlined`.
  LibraryNode(Context& context, CUgraph graph, std::span<const CUgraphNode> dependencies,
              const std::string& name, const CapturedGraph& recording, bool is_inlined);

  /// The node that later ops depend on.
  [[nodiscard]] CUgraphNode last() const { return child_ != nullptr ? child_ : nodes_.back().handle; }

  /// Updates the nodes in `exec`, and returns the driver's status. After a failure, call it again with the
  /// recording that they had. A recording must live until it has been replaced.
  [[nodiscard]] CUresult replace(CUgraphExec exec, const CapturedGraph& recording);

  /// Enables the working nodes and disables the spare ones. Call it right after `exec` was instantiated or
  /// updated with `recording`.
  void set_switches(CUgraphExec exec, const std::string& name, const CapturedGraph& recording, bool enabled);

 private:
  [[nodiscard]] CUresult set_kernels(CUgraphExec exec, const CapturedGraph& recording);
  void note(const CapturedGraph& recording);
  void settle_clusters(const std::vector<GraphNode>& next);
  [[nodiscard]] CUresult silence(CUgraphExec exec, std::size_t at, const CapturedGraph& recording);

  Context& context_;
  CUgraphNode child_{};
  std::vector<GraphNode> nodes_;
  std::vector<KernelAttributes> attributes_;    ///< Of the working nodes of a chain.
  std::vector<const CapturedGraph*> contents_;  ///< Whose work each node has; null once it was silenced.
  std::vector<bool> switched_off_;
  std::vector<bool> has_had_cluster_;
};

}  // namespace hotgraph::cuda
