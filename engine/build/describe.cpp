#include "engine/build/describe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "compiler/bind/geometry.hpp"
#include "compiler/lower/node_builder.hpp"
#include "compiler/plan/edges.hpp"
#include "engine/build/definition.hpp"

namespace hotgraph::detail {
namespace {

/// For each cell, the uses of it and of all that follow it.
std::vector<std::uint8_t> inherited_uses(const plan::Cells& cells) {
  std::vector<std::uint8_t> uses(cells.size());
  for (auto id = static_cast<plan::CellId>(cells.size()); id-- > 0;) {
    uses[id] = cells[id].uses;
    for (const plan::CellId follower : cells[id].derived) uses[id] |= uses[follower];
  }
  return uses;
}

ParamInfo::Change cost_of(std::uint8_t uses) {
  if ((uses & (plan::in_structure | plan::in_fixed_field)) != 0) return ParamInfo::Change::may_rebuild;
  return (uses & plan::in_defines) != 0 ? ParamInfo::Change::recompiles : ParamInfo::Change::in_place;
}

/// What stands under the node's kind key.
std::string detail_of(const dsl::Node& node) {
  const dsl::Tree& main = *node.source->find(node.kind);
  if (const auto* copy = std::get_if<dsl::MemcpyNode>(&node.body))
    return fmt::format("{} -> {}", copy->from.text, copy->to.text);
  if (const auto* fill = std::get_if<dsl::MemsetNode>(&node.body)) return fill->to.text;
  return main.kind == dsl::Tree::Kind::scalar ? main.text : to_string(from_tree(main));
}

std::string evaluate_text(const plan::Plan& plan, plan::ScopeId scope, const std::string& text) {
  const dsl::Expr expr = dsl::parse_expr(text, {});
  const plan::Formula formula = plan.resolve(scope, expr);
  if (!lower::is_reference(plan.cells, formula)) return to_string(plan.cells.evaluate(formula));
  const auto bound = [&](dsl::TermId term) {
    return term == dsl::no_term ? "" : std::to_string(plan.cells.evaluate_int(formula, term));
  };
  std::string subscripts;
  for (const dsl::Subscript& subscript : expr.subscripts_of(expr.terms.back())) {
    subscripts += (subscripts.empty() ? "[" : ", ") + bound(subscript.lo) +
                  (subscript.is_range ? ":" + bound(subscript.hi) : "");
  }
  return expr.names[expr.terms.back().name] + subscripts + (subscripts.empty() ? "" : "]");
}

Field evaluate_field(const plan::Plan& plan, plan::ScopeId scope, const Field& field,
                     std::string_view word_key = {}) {
  if (field.kind() == Field::Kind::scalar) {
    try {
      return evaluate_text(plan, scope, field.text());
    } catch (const PipelineError&) {
      return field;
    }
  }
  std::vector<Field> items;
  for (const Field& item : field.items()) {
    const bool is_word = field.kind() == Field::Kind::map && field.keys()[items.size()] == word_key;
    items.push_back(is_word ? item : evaluate_field(plan, scope, item));
  }
  if (field.kind() != Field::Kind::map) return field.kind() == Field::Kind::list ? Field(items) : field;
  Entries entries;
  for (std::size_t k = 0; k < items.size(); ++k) entries.emplace_back(field.keys()[k], items[k]);
  return Field::map(std::move(entries));
}

std::optional<bind::Geometry> geometry_of(const plan::Plan& plan, const plan::Node& node) {
  const auto* launch = std::get_if<dsl::KernelNode>(&node.source->body);
  if (launch == nullptr) return std::nullopt;
  const auto* lowered = std::get_if<plan::KernelWork>(&node.work);
  const plan::KernelWork work{.counts_threads = launch->counts_threads,
                              .extent = plan.resolve(node.scope, launch->extent),
                              .block = plan.resolve(node.scope, launch->block),
                              .cluster = plan.resolve(node.scope, launch->cluster),
                              .required = lowered != nullptr ? lowered->required : jit::RequiredShape{}};
  try {
    return bind::evaluate_geometry(plan.cells, work, bind::evaluate_cluster(plan.cells, work), {});
  } catch (const PipelineError&) {
    return std::nullopt;
  }
}

}  // namespace

bool is_enabled(const plan::Plan& plan, const plan::Node& node) {
  return plan.cells.value(node.gate).scalar.as_bool() &&
         (!node.source->enabled ||
          plan.cells.evaluate(plan.resolve(node.scope, *node.source->enabled)).as_bool());
}

BufferInfo describe(const plan::Plan& plan, plan::BufferId id) {
  const plan::Buffer& buffer = plan.buffers[id];
  return {buffer.name, buffer.type, plan.shape_of(id), buffer.memory};
}

Description describe(const plan::Plan& plan) {
  const dsl::Document& document = *plan.document;
  Description description{.name = document.name, .events = plan.events};
  const std::vector<std::uint8_t> uses = inherited_uses(plan.cells);
  for (const dsl::Param& param : document.params) {
    const plan::CellId cell = plan.find(plan.units.front().scope, param.name.text);
    description.params.push_back({param.name.text, plan.cells.value(cell).scalar, cost_of(uses[cell]),
                                  param.min, param.max, param.doc});
  }
  for (plan::BufferId id = 0; id < plan.buffers.size(); ++id)
    description.buffers.push_back(describe(plan, id));
  for (const dsl::Name& output : document.outputs) description.outputs.push_back(output.text);

  const auto is_shown = [&](plan::NodeId id) { return !plan.nodes[id].is_helper && !plan.nodes[id].is_copy; };
  for (plan::NodeId id = 0; id < plan.nodes.size(); ++id) {
    const plan::Node& node = plan.nodes[id];
    if (!is_shown(id)) continue;
    description.nodes.push_back({node.path, std::string{node.source->kind},
                                 node.owner == plan::none ? "" : plan.nodes[node.owner].path,
                                 detail_of(*node.source), plan.is_enabled(node)});
  }
  for (const plan::Edge& edge : plan.edges) {
    if (is_shown(edge.from) && is_shown(edge.to))
      description.edges.push_back(
          {plan.nodes[edge.from].path, plan.nodes[edge.to].path, explain(plan, edge)});
  }
  return description;
}

Field current_fields(const plan::Plan& plan, const plan::Node& node) {
  constexpr std::array<std::string_view, 26> evaluated_keys{
      "threads",  "grid",      "block",     "shared",    "args",        "cluster", "cooperative",
      "priority", "reads",     "writes",    "enabled",   "memcpy",      "memset",  "with",
      "gemm",     "fft",       "repeat",    "limit",     "check_every", "from",    "to",
      "step",     "allreduce", "broadcast", "allgather", "exchange"};
  const std::optional<bind::Geometry> geometry = geometry_of(plan, node);
  Entries entries;
  for (const dsl::Tree::Entry& entry : node.source->source->entries) {
    const std::string& key = entry.key->text;
    if (geometry && (key == "threads" || key == "grid" || key == "block")) continue;
    const Field written = from_tree(*entry.value);
    // The `op` of an `allreduce` is a word, even where a param has that name.
    const std::string_view word_key = key == "allreduce" ? "op" : "";
    entries.emplace_back(key, std::ranges::count(evaluated_keys, key) > 0
                                  ? evaluate_field(plan, node.scope, written, word_key)
                                  : written);
  }
  if (geometry) entries.insert(entries.end(), {{"grid", geometry->grid}, {"block", geometry->block}});
  return Field::map(std::move(entries));
}

}  // namespace hotgraph::detail
