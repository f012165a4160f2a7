#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/printer.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::ir {
namespace {

void require(bool holds, std::string_view kind, std::size_t index, std::string_view rule) {
  if (!holds) internal_error(fmt::format("the IR is broken at {} {}: {}", kind, index, rule));
}

void verify_node(const Plan& plan, NodeId id) {
  const Node& node = plan.nodes[id];
  const auto rule = [&](bool holds, std::string_view text) { require(holds, "node", id, text); };
  const auto is_inside = [&](NodeId outer) {
    return outer == none || (outer < id && node.end <= plan.nodes[outer].end);
  };
  const auto is_earlier_sibling = [&](NodeId other) {
    return other < id && plan.nodes[other].parent == node.parent;
  };
  rule(id < node.end && node.end <= plan.nodes.size(), "it must end inside the plan");
  rule(is_inside(node.parent) && is_inside(node.owner), "it must lie inside its parent and its owner");
  rule(node.nesting == Nesting::leaf ? node.end == id + 1 : node.op_count == 0,
       "it may hold nodes or have ops, not both");
  rule(!node.after || std::ranges::all_of(*node.after, is_earlier_sibling),
       "'after' must name earlier nodes of its list");
  rule(std::ranges::is_sorted(node.reads), "the cells that it reads must be sorted");
  rule(node.scratch_offset + node.scratch_bytes <= plan.scratch_bytes, "its scratch memory must be allotted");
  if (node.is_helper) return;
  const auto named = plan.node_ids.find(node.path);
  rule(named != plan.node_ids.end() && std::ranges::binary_search(named->second, id),
       "it must be found by its path");
}

void verify_op(const Plan& plan, OpIndex op) {
  const Schedule& schedule = plan.schedule;
  const Node& owner = plan.nodes.at(schedule.owners[op]);
  const auto is_earlier_sibling = [&](OpIndex other) {
    return other < op && schedule.parents[other] == schedule.parents[op];
  };
  require(std::ranges::all_of(schedule.dependencies[op], is_earlier_sibling), "op", op,
          "it may depend only on earlier ops of its graph");
  require(owner.nesting != Nesting::leaf ||
              op + owner.clear_ops - owner.first_op < owner.clear_ops + owner.op_count,
          "op", op, "it must be among the ops of its node");
}

}  // namespace

void verify(const Plan& plan) {
  for (NodeId id = 0; id < plan.nodes.size(); ++id) verify_node(plan, id);
  for (std::size_t k = 0; k < plan.edges.size(); ++k) {
    const Edge& edge = plan.edges[k];
    require(edge.from < edge.to && plan.nodes.at(edge.from).parent == plan.nodes.at(edge.to).parent, "edge",
            k, "it must run down one list");
    require(k == 0 || plan.edges[k - 1].to <= edge.to, "edge", k, "edges must be sorted by their ends");
  }
  for (OpIndex op = 0; op < plan.schedule.owners.size(); ++op) verify_op(plan, op);
  for (const auto& [first, fusion] : plan.fusions) {
    for (OpIndex op = first + 1; op < first + fusion.size(); ++op)
      require(plan.schedule.is_chained.at(op), "op", op, "the ops of a fusion must be chained");
  }
}

}  // namespace hotgraph::ir
