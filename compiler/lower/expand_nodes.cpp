#include <fmt/core.h>

#include <algorithm>

#include "compiler/lower/expander.hpp"
#include "compiler/lower/node_builder.hpp"
#include "dsl/limits.hpp"
#include "runtime/support/overloaded.hpp"

namespace hotgraph::lower {
namespace {

using plan::Cell;
using plan::CellId;
using plan::Nesting;
using plan::NodeId;
using ConditionalKind = runtime::ConditionalOp::Kind;

constexpr auto most_nodes = static_cast<std::int64_t>(dsl::limits::expanded_nodes);

/// Expressions that every plan shares. They are never destroyed, since a graph may outlive static objects.
struct OwnExprs {
  dsl::Expr yes = dsl::parse_expr("true", {});
  dsl::Expr pass_count = dsl::parse_expr("select(step == 0, 0, ceil_div(-(first - last), step))", {});
  dsl::Expr pass_variable = dsl::parse_expr("first + pass * step", {});
  dsl::Expr pass_runs = dsl::parse_expr("pass < count", {});
};

const OwnExprs& own_exprs() {
  static const auto* const exprs = new OwnExprs;
  return *exprs;
}

}  // namespace

plan::Formula container_switch(const plan::Plan& plan, plan::ScopeId scope, const dsl::Node& source) {
  return plan.resolve(scope, source.enabled ? *source.enabled : own_exprs().yes);
}

void Expander::run() {
  add_builtin_names();
  try {
    expand_list(plan_.document->nodes, {.scope = add_unit(*plan_.document, {}, "")});
  } catch (const TooManyNodes&) {
    diagnostics_.throw_if_any();
  }
}

void Expander::count_nodes(std::int64_t count, const Position& where) {
  if (count > most_nodes - node_count_) {
    diagnostics_.add(where,
                     fmt::format("the pipeline expands to more than the limit of {} nodes", most_nodes),
                     "'repeat' runs one copy of its nodes many times");
    throw TooManyNodes{};
  }
  node_count_ += count;
}

void Expander::expand_list(const dsl::NodeList& nodes, const Site& site) {
  std::vector<NodeId> ids;
  ids.reserve(nodes.size());
  for (const dsl::NodePtr& written : nodes) {
    std::string path = site.prefix + written->id;
    const auto edit = edits_.find(path);
    const dsl::NodePtr& source = edit == edits_.end() ? written : edit->second;
    count_nodes(1, source->position);
    const NodeId id = ids.emplace_back(add_node(source, std::move(path), site));
    plan_.node_ids[plan_.nodes[id].path].push_back(id);
    if (source->after) {
      auto& after = plan_.nodes[id].after.emplace();
      for (const std::uint32_t earlier : *source->after) after.push_back(ids[earlier]);
    }
    diagnostics_.attempt([&] { expand_node(id, site); });
    close(id);
  }
}

NodeId Expander::add_node(const dsl::NodePtr& source, std::string path, const Site& site) {
  const auto id = static_cast<NodeId>(plan_.nodes.size());
  plan_.nodes.push_back({.path = std::move(path),
                         .source = source,
                         .parent = site.parent,
                         .owner = site.owner,
                         .end = id + 1,
                         .is_copy = site.is_copy,
                         .scope = site.scope,
                         .exchange = site.exchange,
                         .gate = site.gate});
  return id;
}

void Expander::close(NodeId id) { plan_.nodes[id].end = static_cast<NodeId>(plan_.nodes.size()); }

void Expander::expand_node(NodeId id, const Site& site) {
  const dsl::NodePtr source = plan_.nodes[id].source;
  std::visit(Overloaded{
                 [&](const dsl::KernelNode& launch) { note_kernel(launch, site.scope); },
                 [&](const dsl::ChildNode& child) { expand_child(id, child, site); },
                 [&](const dsl::ForNode& loop) { expand_for(id, loop, site); },
                 [&](const dsl::LoopNode& loop) { expand_loop(id, loop, site); },
                 [&](const dsl::IfNode& node) {
                   expand_branches(id, node.condition, node.bodies, ConditionalKind::branch, site);
                 },
                 [&](const dsl::SwitchNode& node) {
                   expand_branches(id, node.selector, node.bodies, ConditionalKind::choice, site);
                 },
                 [](const auto&) {},
             },
             source->body);

  plan::Node& node = plan_.nodes[id];
  if (node.nesting == Nesting::leaf) return;
  NodeBuilder builder{plan_, node};
  const auto& group = std::get<plan::GroupWork>(node.work);
  for (const CellId binding : group.bindings) builder.follow(binding);
  for (const auto& [first, second] : group.swaps) {
    builder.follow(first.base());
    builder.follow(second.base());
  }
  builder.finish();
  plan_.cells.move_reader(id, {}, node.reads);
}

Site Expander::open_container(NodeId id, const Site& site, Nesting nesting) {
  plan::Node& node = plan_.nodes[id];
  plan_.containers.push_back(node.source);
  node.nesting = nesting;
  node.own_switch = add_cell({.kind = Cell::Kind::scalar,
                              .type = Value::Type::boolean,
                              .formulas = {container_switch(plan_, site.scope, *node.source)}});
  node.gate = add_both(site.gate, node.own_switch);
  return {site.scope,
          nesting == Nesting::expanded ? site.parent : id,
          id,
          node.gate,
          site.exchange,
          node.path + "/",
          site.is_copy};
}

void Expander::expand_child(NodeId id, const dsl::ChildNode& child, const Site& site) {
  Site inner = open_container(id, site, Nesting::child);
  const dsl::GraphDefinition& graph = *plan_.unit_of(plan_.nodes[id]).document->find_graph(child.graph.text);
  Use use{.node = id};
  for (const auto& [name, expr] : child.with) use.with[name.text] = &expr;

  if (!graph.imported) {
    inner.scope = add_graph_scope(graph, use);
  } else if (const auto known = imported_.find(inner.prefix); known != imported_.end()) {
    inner.scope = known->second;
  } else {
    inner.scope = add_unit(*graph.imported, use, inner.prefix);
    imported_[inner.prefix] = inner.scope;
  }
  const std::size_t conditionals_before = conditional_count_;
  expand_list(graph.imported ? graph.imported->nodes : graph.nodes, inner);
  // CUDA refuses a conditional inside a child graph.
  if (conditional_count_ != conditionals_before) plan_.nodes[id].nesting = Nesting::inlined;
}

std::int64_t Expander::structural_int(const dsl::Expr& expr, NodeId id, std::string_view meaning) {
  plan::Formula formula = plan_.resolve(plan_.nodes[id].scope, expr);
  const std::int64_t value = plan_.cells.evaluate_int(formula);
  plan_.cells.mark(formula, plan::in_structure);
  if (!formula.cells.empty()) plan_.structure.push_back({std::move(formula), value, id, meaning});
  return value;
}

void Expander::expand_for(NodeId id, const dsl::ForNode& loop, const Site& site) {
  const Site inner = open_container(id, site, Nesting::expanded);
  const auto bound = [&](const dsl::Expr& expr) {
    if (!loop.limit)
      return plan_.cells.add_constant(structural_int(expr, id, "the bounds of a 'for' without 'limit'"));
    return add_cell(
        {.kind = Cell::Kind::scalar, .formulas = {plan_.resolve(site.scope, expr)}, .whole_number = true});
  };
  const CellId first = bound(loop.from);
  const CellId last = bound(loop.to);
  const CellId step = loop.step ? bound(*loop.step) : plan_.cells.add_constant(1);
  const CellId count = add_derived(own_exprs().pass_count, {step, first, last}, Value::Type::integer);

  const std::int64_t passes = loop.limit
                                  ? structural_int(*loop.limit, id, "the 'limit' of a 'for'")
                                  : std::max<std::int64_t>(plan_.cells.value(count).scalar.as_int(), 0);
  if (passes < 0) fail(loop.limit->position, fmt::format("'limit' is {}, and cannot be negative", passes));
  auto& group = std::get<plan::GroupWork>(plan_.nodes[id].work);
  group.bindings = {first, last, step, count};
  group.passes = {step, count, passes};

  // Each pass is at least one node's worth of work, even with nothing in it.
  count_nodes(passes, plan_.nodes[id].source->position);
  if (loop.nodes.empty()) return;
  node_count_ -= passes;
  for (std::int64_t pass = 0; pass < passes && !diagnostics_.full(); ++pass) {
    const CellId number = plan_.cells.add_constant(pass);
    Site here = inner;
    if (loop.limit)
      here.gate =
          add_both(inner.gate, add_derived(own_exprs().pass_runs, {number, count}, Value::Type::boolean));
    expand_pass(loop, std::move(here), pass,
                add_derived(own_exprs().pass_variable, {first, number, step}, Value::Type::integer));
  }
}

void Expander::expand_pass(const dsl::ForNode& loop, Site site, std::int64_t pass, CellId variable) {
  site.scope = add_scope(site.scope);
  plan_.scopes[site.scope].names[loop.variable.text] = variable;
  site.prefix = fmt::format("{}[{}]/", plan_.nodes[site.owner].path, pass);
  expand_list(loop.nodes, site);
}

void Expander::note_kernel(const dsl::KernelNode& launch, plan::ScopeId scope) {
  for (const plan::ModuleId id : plan_.units[plan_.scopes[scope].unit].modules) {
    plan::Module& module = plan_.modules[id];
    if (module.may_hold(launch)) module.kernels.insert(launch.kernel.text);
  }
}

}  // namespace hotgraph::lower
