#pragma once

#include <memory>
#include <vector>

#include "compiler/nodes/support/expander.hpp"

namespace hotgraph::nodes {

/// Where copies of expanded nodes go.
struct CopySite {
  ir::NodeId parent = ir::none;
  ir::NodeId owner =
      ir::none;  ///< The copy of the control-flow node, which its helpers take their path from.
  std::shared_ptr<const ir::SwapMap> swapped{};
  bool is_copy{};      ///< Whether an earlier iteration of a loop holds the same nodes.
  bool is_unrolled{};  ///< Whether they are made for speed alone, which the limit on nodes leaves out.

  [[nodiscard]] CopySite inside(ir::NodeId node) const {
    return {node, owner, swapped, is_copy, is_unrolled};
  }
};

/// Does the work of the `lower-control-flow` pass, for which containers call it back. It writes the plan's
/// nodes anew, from those that `expand` made.
class ControlFlowBuilder {
 public:
  ControlFlowBuilder(ir::Plan& plan, Diagnostics& diagnostics) : plan_(plan), diagnostics_(diagnostics) {}

  void run();

  [[nodiscard]] ir::Plan& plan() const { return plan_; }
  [[nodiscard]] const ir::Node& written(ir::NodeId id) const { return written_[id]; }
  [[nodiscard]] NodeCount& count() { return count_; }
  [[nodiscard]] std::size_t conditional_count() const { return conditional_count_; }

  /// Adds a lowered copy of each node that stands directly inside the node `written`.
  void copy_inside(ir::NodeId written, const CopySite& site);
  ir::NodeId add_helper(const CopySite& site, ir::Nesting nesting);
  /// A CUDA conditional node, whose value is number `handle` of the `codegen::DecisionState` at scratch
  /// offset `state`. Its bodies are the child helpers inside it.
  ir::NodeId add_conditional(const CopySite& site, runtime::ConditionalOp::Kind kind, std::size_t state,
                             std::size_t handle);
  /// To be called once all that a helper holds has been added.
  void close(ir::NodeId id) { plan_.nodes[id].end = static_cast<ir::NodeId>(plan_.nodes.size()); }

 private:
  void copy_list(ir::NodeId first, ir::NodeId end, const CopySite& site);
  void copy_node(ir::NodeId written, const CopySite& site);

  ir::Plan& plan_;
  Diagnostics& diagnostics_;
  std::vector<ir::Node> written_;
  std::vector<ir::NodeId> copies_;  ///< The latest of each written node.
  NodeCount count_;
  std::size_t conditional_count_ = 0;
};

}  // namespace hotgraph::nodes
