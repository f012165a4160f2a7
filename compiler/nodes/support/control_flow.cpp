#include "compiler/nodes/support/control_flow.hpp"

#include <algorithm>

#include "compiler/codegen/decisions.hpp"

namespace hotgraph::nodes {

void ControlFlowBuilder::run() {
  const auto is_control = [](const ir::Node& node) {
    return node.source->kind->role == Role::device_control;
  };
  if (std::ranges::none_of(plan_.nodes, is_control)) return;
  written_ = std::exchange(plan_.nodes, {});
  copies_.resize(written_.size());
  copy_list(0, static_cast<ir::NodeId>(written_.size()), {});
  if (count_.is_over()) diagnostics_.throw_if_any();
  plan_.node_ids.clear();
  for (ir::NodeId id = 0; id < plan_.nodes.size(); ++id) {
    if (!plan_.nodes[id].is_helper) plan_.node_ids[plan_.nodes[id].path].push_back(id);
  }
}

void ControlFlowBuilder::copy_inside(ir::NodeId written, const CopySite& site) {
  CopySite inner = site;
  // The nodes of a `for` stand in its own list.
  if (written_[written].nesting == ir::Nesting::expanded) inner.parent = plan_.nodes[site.owner].parent;
  copy_list(written + 1, written_[written].end, inner);
}

void ControlFlowBuilder::copy_list(ir::NodeId first, ir::NodeId end, const CopySite& site) {
  for (ir::NodeId id = first; id < end && !count_.is_over(); id = written_[id].end) copy_node(id, site);
}

void ControlFlowBuilder::copy_node(ir::NodeId written, const CopySite& site) {
  const auto id = copies_[written] = static_cast<ir::NodeId>(plan_.nodes.size());
  ir::Node& node = plan_.nodes.emplace_back(written_[written]);
  node.parent = site.parent;
  node.owner = site.owner;
  node.swapped = site.swapped;
  node.is_copy = site.is_copy;
  if (node.after)
    std::ranges::transform(*node.after, node.after->begin(),
                           [&](ir::NodeId earlier) { return copies_[earlier]; });

  const dsl::Node& source = *written_[written].source;
  const bool is_sound = diagnostics_.attempt([&] {
    if (!site.is_unrolled) count_.add_one(source.position);
    CopySite inner = site.inside(id);
    inner.owner = id;
    // A container whose expansion failed may hold nothing.
    if (written_[written].end > written + 1) source.as<ContainerNode>()->lower(*this, written, inner);
  });
  if (!is_sound) plan_.nodes.resize(id + 1);
  close(id);
}

ir::NodeId ControlFlowBuilder::add_helper(const CopySite& site, ir::Nesting nesting) {
  const auto id = static_cast<ir::NodeId>(plan_.nodes.size());
  const ir::Node& owner = plan_.nodes[site.owner];
  plan_.nodes.push_back({.path = owner.path,
                         .source = owner.source,
                         .parent = site.parent,
                         .owner = site.owner,
                         .end = id + 1,
                         .nesting = nesting,
                         .is_helper = true,
                         .is_copy = site.is_copy,
                         .scope = owner.scope,
                         .swapped = site.swapped,
                         .gate = owner.gate});
  return id;
}

ir::NodeId ControlFlowBuilder::add_conditional(const CopySite& site, runtime::ConditionalOp::Kind kind,
                                               std::size_t state, std::size_t handle) {
  const ir::NodeId id = add_helper(site, ir::Nesting::conditional);
  plan_.nodes[id].conditional = kind;
  plan_.nodes[id].scratch_offset =
      state + offsetof(codegen::DecisionState, values) + handle * sizeof(std::uint32_t);
  ++conditional_count_;
  return id;
}

}  // namespace hotgraph::nodes
