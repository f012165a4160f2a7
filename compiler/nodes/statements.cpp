#include <fmt/core.h>

#include <algorithm>

#include "compiler/nodes/kinds.hpp"
#include "compiler/nodes/support/confinement.hpp"
#include "compiler/nodes/support/generated.hpp"
#include "dsl/expr/evaluate.hpp"
#include "dsl/text.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

/// Both parts lie in the statement's text.
struct Sides {
  std::string_view target;
  std::string_view value;
};

Position position_of(const dsl::Tree& statement, std::string_view part) {
  const auto begin = static_cast<std::size_t>(part.data() - statement.text.data());
  return dsl::position_within(statement.position, statement.text, begin, begin + part.size());
}

dsl::ExprPtr read_part(const dsl::Reader& reader, const dsl::Tree& statement, std::string_view part,
                       dsl::Use use) {
  return reader.expr(std::string{part}, position_of(statement, part), use);
}

/// The first `=` that is not part of a comparison.
std::size_t find_assignment(std::string_view text) {
  for (std::size_t at = text.find('=', 1); at != dsl::npos; at = text.find('=', at + 1)) {
    if (std::string_view{"<>!="}.find(text[at - 1]) == dsl::npos && text.substr(at + 1, 1) != "=") return at;
  }
  return dsl::npos;
}

std::optional<Sides> split(const dsl::Reader& reader, const dsl::Tree& tree, std::string_view example) {
  const std::string_view text = tree.text;
  const std::size_t sign = find_assignment(text);
  if (sign == dsl::npos) {
    report_mismatch(reader.reporter, tree, fmt::format("a statement such as `{}`", example));
    return std::nullopt;
  }
  if (std::string_view{"+-*/%&|^"}.find(text[sign - 1]) != dsl::npos) {
    const std::string_view compound = text.substr(sign - 1, 2);
    reader.reporter.error(position_of(tree, compound), fmt::format("a statement cannot use '{}'", compound),
                          fmt::format("write it out, as in `y = y {} x`", compound[0]));
    return std::nullopt;
  }
  return Sides{dsl::trim(text.substr(0, sign)), dsl::trim(text.substr(sign + 1))};
}

/// What stands between the parentheses, cut at the commas, when `text` is exactly one call. Otherwise empty.
std::vector<std::string_view> call_arguments(std::string_view text) {
  const std::size_t opening = text.find('(');
  if (opening == dsl::npos || !text.ends_with(')')) return {};
  std::vector<std::string_view> arguments;
  std::size_t begin = opening + 1;
  int depth = 0;
  for (std::size_t at = begin; at + 1 < text.size(); ++at) {
    if (text[at] == '(' || text[at] == '[') ++depth;
    if (text[at] == ')' || text[at] == ']') --depth;
    if (depth < 0) return {};
    if (depth > 0 || text[at] != ',') continue;
    arguments.push_back(dsl::trim(text.substr(begin, at - begin)));
    begin = at + 1;
  }
  arguments.push_back(dsl::trim(text.substr(begin, text.size() - 1 - begin)));
  return arguments;
}

/// A statement on its way to a kernel.
struct LoweredStatement {
  LoweredStatement(NodeBuilder& builder, const dsl::ExprPtr& written, const dsl::ExprPtr& value, bool reduces)
      : target(builder.region(written, true)),
        formula(builder.use(value)),
        types(typed(builder.plan().values, formula)) {
    const ir::ValueGraph& values = builder.plan().values;
    layout.reduces = reduces;
    layout.operands.push_back({builder.reference(target)});
    for (const dsl::TermId term : codegen::find_sources(types))
      layout.operands.push_back({refer(values, formula, term, builder.node().swapped.get()), term});
    if (reduces && layout.operands.size() == 1) {
      fail(value->position,
           fmt::format("'{}' names no whole buffer or slice, so there is nothing to reduce over",
                       value->text));
    }
    const ir::Node* live = builder.live_node();
    const GeneratedWork* earlier = live == nullptr ? nullptr : live->work_as<GeneratedWork>();
    bool is_enabled = false;  // `bind` reports an `enabled` that cannot be evaluated.
    Diagnostics{}.attempt([&] { is_enabled = builder.plan().is_enabled(builder.node()); });
    layout.arrange(values, builder.prover().linearizer(), earlier == nullptr ? nullptr : &earlier->layout,
                   is_enabled);
  }

  GeneratedWork& finish(NodeBuilder& builder, codegen::GeneratedKernel kernel) && {
    using Kind = GeneratedWork::Kind;
    GeneratedWork& work =
        generate(builder, layout.reduces ? Kind::reduce : Kind::map, std::move(kernel), formula);
    work.target = target;
    work.layout = std::move(layout);
    return work;
  }

  std::uint32_t target;
  ir::Formula formula;
  codegen::TypedExpr types;
  StatementLayout layout;
};

/// `y = a * x + y`.
struct MapNode final : LeafNode {
  dsl::ExprPtr target;
  dsl::ExprPtr value;

  MapNode(const dsl::Reader& reader, const dsl::Fields& fields) {
    fields.visit("map", [&](const dsl::Tree& statement) { read(reader, statement); });
  }

  void read(const dsl::Reader& reader, const dsl::Tree& tree) {
    const std::optional<Sides> sides = split(reader, tree, "y = a * x");
    if (!sides) return;
    std::string_view whole = sides->target;
    if (whole.ends_with("[i]")) {
      whole.remove_suffix(3);
      reader.reporter.error(position_of(tree, sides->target), "the target of a `map` takes no '[i]'",
                            fmt::format("write `{} = ...`, which sets every element", whole));
    }
    target = read_part(reader, tree, whole, dsl::Use::region);
    value = read_part(reader, tree, sides->value, dsl::Use::elementwise);
  }

  void lower(NodeBuilder& builder) const override {
    LoweredStatement statement{builder, target, value, false};
    codegen::GeneratedKernel kernel =
        codegen::generate_map(builder.type_of(statement.target), statement.types,
                              statement.layout.for_code(builder.prover().linearizer(), std::nullopt));
    std::move(statement).finish(builder, std::move(kernel));
  }
};

/// `dot = sum(x * y)`, or `best = argmax(x, axis=-1)`.
struct ReduceNode final : LeafNode {
  dsl::ExprPtr target;
  codegen::Reduction operation{};
  dsl::ExprPtr value;  ///< What stands inside `sum(...)`.
  dsl::ExprPtr axis;   ///< A constant, or null.

  ReduceNode(const dsl::Reader& reader, const dsl::Fields& fields) {
    fields.visit("reduce", [&](const dsl::Tree& statement) { read(reader, statement); });
  }

  void read(const dsl::Reader& reader, const dsl::Tree& tree) {
    const auto& operations = codegen::reduction_names;
    const std::optional<Sides> sides = split(reader, tree, "total = sum(x)");
    if (!sides) return;
    target = read_part(reader, tree, sides->target, dsl::Use::region);
    const std::vector<std::string_view> arguments = call_arguments(sides->value);
    const auto* named =
        std::ranges::find(operations, dsl::trim(sides->value.substr(0, sides->value.find('('))));
    if (arguments.empty() || named == operations.end()) {
      reader.reporter.error(
          position_of(tree, sides->value),
          fmt::format("expected one call of sum, mean, min, max, argmin or argmax, but found {}",
                      dsl::quote(sides->value)),
          "do any further arithmetic inside the parentheses, or in a `map` afterwards");
      return;
    }
    operation = static_cast<codegen::Reduction>(named - operations.begin());
    value = read_part(reader, tree, arguments.front(), dsl::Use::elementwise);
    for (const std::string_view option : std::span{arguments}.subspan(1)) {
      const std::size_t sign = find_assignment(option);
      if (axis || sign == dsl::npos || dsl::trim(option.substr(0, sign)) != "axis") {
        reader.reporter.error(
            position_of(tree, option),
            fmt::format("'{}' takes one expression and one `axis=K`, but also has {}", *named,
                        dsl::quote(option)),
            "write it as in `sum(x, axis=-1)`; to keep the axis, give the target a length of 1 there");
        return;
      }
      axis = read_part(reader, tree, dsl::trim(option.substr(sign + 1)), dsl::Use::field);
      if (axis && !axis->names.empty())
        reader.reporter.error(axis->position, "the axis must be a number, such as 0 or -1");
    }
  }

  /// Returns the length of a row, if the reduction is over rows and that is known.
  std::optional<ir::Linear> place_axis(StatementLayout& layout, ir::Linearizer& linearizer) const {
    const std::int64_t rank = layout.rank;
    const std::optional<std::int64_t> given = dsl::evaluate_constant(*axis).to_int();
    if (!given || *given < -rank || *given >= rank) {
      fail(axis->position,
           fmt::format("there is no axis {}: '{}' has {} {}", axis->text, value->text, rank,
                       rank == 1 ? "axis" : "axes"),
           "axes count from 0, or back from -1, which is the last");
    }
    const auto chosen = static_cast<std::uint32_t>(*given < 0 ? *given + rank : *given);
    const std::vector<std::optional<ir::Linear>> extents = layout.extents(linearizer);
    const bool is_last =
        std::count(extents.begin() + chosen + 1, extents.end(), ir::Linear{1}) == rank - chosen - 1;
    layout.axis = chosen;
    layout.over = is_last ? codegen::Layout::Over::rows : codegen::Layout::Over::columns;
    return is_last ? extents[chosen] : std::nullopt;
  }

  void lower(NodeBuilder& builder) const override {
    LoweredStatement statement{builder, target, value, true};
    ir::Linearizer& linearizer = builder.prover().linearizer();
    const std::optional<ir::Linear> row_length =
        axis ? place_axis(statement.layout, linearizer) : std::nullopt;
    codegen::GeneratedKernel kernel =
        codegen::generate_reduce(builder.type_of(statement.target), operation, statement.types,
                                 statement.layout.for_code(linearizer, row_length));
    std::move(statement).finish(builder, std::move(kernel)).operation = operation;
  }
};

}  // namespace

dsl::NodeKind map_kind() {
  return define_kind<MapNode>(Role::light_work, dsl::node_fields("map node", {"map"}));
}

dsl::NodeKind reduce_kind() {
  return define_kind<ReduceNode>(Role::light_work, dsl::node_fields("reduce node", {"reduce"}));
}

}  // namespace hotgraph::nodes
