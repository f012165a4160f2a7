#include "compiler/nodes/support/node_body.hpp"

#include <algorithm>
#include <unordered_map>

#include "compiler/nodes/support/node_builder.hpp"
#include "dsl/edits.hpp"

namespace hotgraph::nodes {
namespace {

std::string evaluate_text(const ir::Plan& plan, const ir::Formula& formula) {
  const dsl::Expr& expr = *formula.expr;
  if (!is_reference(plan.values, formula)) return to_string(plan.values.evaluate(formula));
  const auto bound = [&](dsl::TermId term) {
    return term == dsl::no_term ? "" : std::to_string(plan.values.evaluate_int(formula, term));
  };
  std::string subscripts;
  for (const dsl::Subscript& subscript : expr.subscripts_of(expr.terms.back())) {
    subscripts += (subscripts.empty() ? "[" : ", ") + bound(subscript.lo) +
                  (subscript.is_range ? ":" + bound(subscript.hi) : "");
  }
  return expr.names[expr.terms.back().name] + subscripts + (subscripts.empty() ? "" : "]");
}

using Replacements = std::unordered_map<const dsl::Tree*, dsl::TreePtr>;

void replace_scalars(dsl::Tree& tree, const Replacements& replacements) {
  const auto replace = [&](dsl::TreePtr& part) {
    if (const auto found = replacements.find(part.get()); found != replacements.end()) {
      part = found->second;
    } else if (part->kind != dsl::Tree::Kind::scalar) {
      auto copy = std::make_shared<dsl::Tree>(*part);
      replace_scalars(*copy, replacements);
      part = std::move(copy);
    }
  };
  std::ranges::for_each(tree.items, replace);
  for (dsl::Tree::Entry& entry : tree.entries) replace(entry.value);
}

}  // namespace

dsl::Tree current_fields(const ir::Plan& plan, const ir::Node& node) {
  Replacements replacements;
  for (const auto& field : node.source->expressions) {
    // What cannot be evaluated, as in a disabled node, stays as it is written.
    Diagnostics{}.attempt([&] {
      replacements[field.first] =
          dsl::make_scalar(evaluate_text(plan, plan.resolve(node.scope, field.second)));
    });
  }
  dsl::Tree fields = dsl::written_fields(*node.source);
  replace_scalars(fields, replacements);
  node.source->as<NodeBody>()->add_derived_fields(plan, node, fields);
  return fields;
}

}  // namespace hotgraph::nodes
