#pragma once

#include <map>
#include <memory>
#include <vector>

#include "runtime/api/ops.hpp"
#include "runtime/cuda/deferred_launch.hpp"
#include "runtime/cuda/library/library_node.hpp"
#include "runtime/cuda/node_params.hpp"
#include "runtime/cuda/placeholders.hpp"
#include "runtime/cuda/timeline.hpp"

namespace hotgraph::cuda {

/// The `CUgraph` of an executable, with a node for each op. It must live as long as the executable does,
/// which names its nodes by these handles. All calls need the context current.
class GraphTemplate {
 public:
  /// A graph of the caller's that is to get the nodes, and those of its own that they follow.
  struct Host {
    CUgraph graph;
    std::vector<CUgraphNode> after;
  };

  GraphTemplate(Timeline& timeline, std::shared_ptr<Placeholders> placeholders, const runtime::OpGraph& ops,
                Host host = {});

  [[nodiscard]] CUgraph graph() const { return graph_ ? graph_.get() : host_.graph; }
  [[nodiscard]] CUgraphNode node(runtime::OpIndex index) const { return nodes_[index]; }
  /// The user data that the latest `params` gave a host op.
  [[nodiscard]] const std::shared_ptr<HostCall>& host_call(runtime::OpIndex index) const {
    return calls_[index];
  }

  [[nodiscard]] LibraryNode& library_node(runtime::OpIndex index) { return library_nodes_.at(index); }
  [[nodiscard]] bool has_library_nodes() const { return !library_nodes_.empty(); }

  [[nodiscard]] bool has_deferred_nodes() const { return !deferred_nodes_.empty(); }
  /// The node in front of that of a deferred op, and what it should hold, which is valid like `params`.
  [[nodiscard]] CUgraphNode setter_node(runtime::OpIndex index) const {
    return deferred_nodes_.at(index).setter;
  }
  [[nodiscard]] NodeParams setter_params(const runtime::OpGraph& ops, runtime::OpIndex index);

  /// Notes that the node is to run `op`. Returns why it would not do so correctly, or null. The driver does
  /// not say: a node with programmatic edges needs a kernel that waits, and one whose kernel was compiled for
  /// clusters keeps their size for a kernel that was not. A memcpy node cannot be disabled once it has pooled
  /// memory.
  [[nodiscard]] const char* admit(runtime::OpIndex index, const runtime::Op& op);

  /// What the node of the leaf `ops[index]` should hold: its work, or a placeholder. Valid until the next
  /// call.
  [[nodiscard]] NodeParams params(const runtime::OpGraph& ops, runtime::OpIndex index);
  /// The same for an enabled kernel op whose node has held its kernel before.
  [[nodiscard]] CUDA_KERNEL_NODE_PARAMS kernel_params(const runtime::KernelOp& op) {
    return translator_.translate_checked(op, handles_);
  }

 private:
  class Builder;

  [[nodiscard]] const runtime::KernelOp& as_kernel(const runtime::Op& op);
  [[nodiscard]] runtime::Op stand_in_for(runtime::OpIndex index, const runtime::Op& op) const;

  Timeline& timeline_;
  std::shared_ptr<Placeholders> placeholders_;
  Translator translator_;
  std::vector<CUgraphNode> nodes_;
  std::vector<CUgraphConditionalHandle> handles_;
  std::vector<std::shared_ptr<HostCall>> calls_;
  std::map<runtime::OpIndex, LibraryNode> library_nodes_;
  std::map<runtime::OpIndex, DeferredNodes> deferred_nodes_;
  std::vector<bool> is_programmatic_;
  std::vector<bool> has_had_cluster_;
  std::vector<bool> uses_memory_kernel_;
  runtime::KernelOp memory_launch_;
  runtime::KernelOp setter_launch_;
  Host host_;
  Owned<CUgraph> graph_;
};

/// Whether `op` is one node with parameters of its own.
[[nodiscard]] inline bool is_leaf(const runtime::Op& op) {
  return !std::holds_alternative<runtime::ChildOp>(op.work) &&
         !std::holds_alternative<runtime::LibraryOp>(op.work) &&
         !std::holds_alternative<runtime::ConditionalOp>(op.work);
}

}  // namespace hotgraph::cuda
