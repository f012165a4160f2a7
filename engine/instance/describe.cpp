#include "engine/instance/describe.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/ir/printer.hpp"
#include "compiler/nodes/support/node_body.hpp"
#include "compiler/passes/dependencies.hpp"
#include "engine/instance/definition.hpp"
#include "engine/instance/program.hpp"

namespace hotgraph::detail {
namespace {

/// For each cell, the uses of it and of all that follow it. A field that CUDA cannot update counts as
/// structure.
std::vector<std::uint8_t> inherited_uses(const ir::Plan& plan) {
  const ir::ValueGraph& values = plan.values;
  std::vector<std::uint8_t> uses(values.size());
  for (const ir::Node& node : plan.nodes) {
    for (const ir::CellId id : node.fixed_reads) uses[id] = ir::in_structure;
  }
  for (auto id = static_cast<ir::CellId>(values.size()); id-- > 0;) {
    uses[id] |= values[id].uses;
    for (const ir::CellId follower : values[id].derived) uses[id] |= uses[follower];
  }
  return uses;
}

ParamInfo::Change cost_of(std::uint8_t uses) {
  if ((uses & ir::in_structure) != 0) return ParamInfo::Change::may_rebuild;
  return (uses & ir::in_defines) != 0 ? ParamInfo::Change::recompiles : ParamInfo::Change::in_place;
}

std::string detail_of(const dsl::Node& node) {
  if (std::string label = node.as<nodes::NodeBody>()->label(); !label.empty()) return label;
  const dsl::Tree& main = *node.source->find(node.kind->key());
  return main.kind == dsl::Tree::Kind::scalar ? main.text : to_string(from_tree(main));
}

}  // namespace

Description describe(const ir::Plan& plan) {
  const dsl::Document& document = *plan.document;
  Description description{
      .name = document.name, .scratch_bytes = plan.scratch_layout.bytes(), .events = plan.events};
  const std::vector<std::uint8_t> uses = inherited_uses(plan);
  for (const dsl::Param& param : document.params) {
    const ir::CellId cell = plan.find(param.name.text);
    description.params.push_back({param.name.text, plan.values.value(cell).scalar, cost_of(uses[cell]),
                                  param.min, param.max, param.doc});
  }
  for (const ir::Buffer& buffer : plan.buffers)
    description.buffers.push_back(whole_part(plan, buffer.cell, buffer.name).info);
  for (const ir::View& view : plan.views)
    description.buffers.push_back(whole_part(plan, view.cell, view.name).info);
  for (const dsl::Name& output : document.outputs) description.outputs.push_back(output.text);

  const auto is_shown = [&](ir::NodeId id) { return !plan.nodes[id].is_helper && !plan.nodes[id].is_copy; };
  for (ir::NodeId id = 0; id < plan.nodes.size(); ++id) {
    const ir::Node& node = plan.nodes[id];
    if (!is_shown(id)) continue;
    description.nodes.push_back({node.path, std::string{node.source->kind->key()},
                                 node.owner == ir::none ? "" : plan.nodes[node.owner].path,
                                 detail_of(*node.source), plan.is_enabled(node)});
  }
  for (const ir::Edge& edge : plan.has_stale_edges ? passes::infer_edges(plan) : plan.edges) {
    if (is_shown(edge.from) && is_shown(edge.to))
      description.edges.push_back(
          {plan.nodes[edge.from].path, plan.nodes[edge.to].path, explain(plan, edge)});
  }
  return description;
}

std::vector<std::vector<std::string>> describe_fusions(const ir::Plan& plan, const passes::FusedParts& parts,
                                                       const runtime::OpGraph& running,
                                                       const merge::Recipe* recipe) {
  // A merged kernel goes by the first of its ops.
  std::map<runtime::OpIndex, runtime::OpIndex> merged_into;
  for (const merge::Task& task : recipe == nullptr ? std::span<const merge::Task>{} : recipe->tasks()) {
    const std::vector<runtime::OpIndex> sources = work_of(task);
    for (const runtime::OpIndex op : task.merged ? sources : std::span<const runtime::OpIndex>{})
      merged_into[op] = sources.front();
  }
  std::map<runtime::OpIndex, std::vector<const ir::Node*>> by_runner;
  for (const ir::Node& node : plan.nodes) {
    const runtime::OpIndex op = node.first_op;
    if (node.op_count == 0 ||
        !(parts.contains(op) ? parts.at(op).enabled : merged_into.contains(op) && running[op].op.enabled))
      continue;
    const runtime::OpIndex runner = passes::runner_of(parts, running, op);
    by_runner[merged_into.contains(runner) ? merged_into.at(runner) : runner].push_back(&node);
  }
  // A loop may hold several copies of a node, and of a whole fusion.
  std::vector<std::vector<std::string>> lists;
  std::set<std::vector<std::string>> listed;
  for (const auto& [runner, nodes] : by_runner) {
    if (nodes.size() < 2) continue;
    std::vector<std::string> paths;
    std::set<std::string_view> seen;
    for (const ir::Node* node : nodes) {
      if (seen.insert(node->path).second) paths.push_back(node->path);
    }
    if (listed.insert(paths).second) lists.push_back(std::move(paths));
  }
  return lists;
}

std::vector<NotMerged> describe_refusals(const ir::Plan& plan,
                                         std::span<const passes::Optimization::Refusal> refusals) {
  std::vector<NotMerged> pairs;
  std::set<std::pair<std::string_view, std::string_view>> listed;
  for (const auto& [from, to, reason] : refusals) {
    const std::string& first = plan.nodes[plan.schedule.owners[from]].path;
    const std::string& second = plan.nodes[plan.schedule.owners[to]].path;
    if (first != second && listed.emplace(first, second).second) pairs.push_back({first, second, reason});
  }
  return pairs;
}

}  // namespace hotgraph::detail
