#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "compiler/nodes/kinds.hpp"
#include "compiler/nodes/support/generated.hpp"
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

/// What stands between the parentheses, when `text` is exactly one call with one argument.
std::optional<std::string_view> only_argument(std::string_view text) {
  const std::size_t opening = text.find('(');
  if (opening == dsl::npos || !text.ends_with(')')) return std::nullopt;
  const std::string_view inside = text.substr(opening + 1, text.size() - opening - 2);
  int depth = 0;
  for (const char c : inside) {
    if (c == '(' || c == '[') ++depth;
    if (c == ')' || c == ']') --depth;
    if (depth < 0 || (depth == 0 && c == ',')) return std::nullopt;
  }
  return dsl::trim(inside);
}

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
    target = read_part(reader, tree, whole, dsl::Use::buffer);
    value = read_part(reader, tree, sides->value, dsl::Use::elementwise);
  }

  void lower(NodeBuilder& builder) const override {
    const std::uint32_t written = builder.operand(target, true);
    const ir::Formula formula = builder.use(value);
    generate(builder, GeneratedWork::Kind::map,
             codegen::generate_map(builder.type_of(written), typed(builder.plan().values, formula)), formula)
        .target = written;
  }
};

/// `dot = sum(x * y)`.
struct ReduceNode final : LeafNode {
  dsl::ExprPtr target;
  codegen::Reduction operation{};
  dsl::ExprPtr value;  ///< What stands inside `sum(...)`.

  ReduceNode(const dsl::Reader& reader, const dsl::Fields& fields) {
    fields.visit("reduce", [&](const dsl::Tree& statement) { read(reader, statement); });
  }

  void read(const dsl::Reader& reader, const dsl::Tree& tree) {
    constexpr std::array<std::string_view, 3> operations{"sum", "min", "max"};
    const std::optional<Sides> sides = split(reader, tree, "total = sum(x)");
    if (!sides) return;
    target = read_part(reader, tree, sides->target, dsl::Use::buffer);
    const std::optional<std::string_view> argument = only_argument(sides->value);
    const auto* named =
        std::ranges::find(operations, dsl::trim(sides->value.substr(0, sides->value.find('('))));
    if (!argument || named == operations.end()) {
      reader.reporter.error(
          position_of(tree, sides->value),
          fmt::format("expected sum(...), min(...) or max(...) of one expression, but found {}",
                      dsl::quote(sides->value)),
          "do any further arithmetic inside the parentheses, or in a `map` afterwards");
      return;
    }
    operation = static_cast<codegen::Reduction>(named - operations.begin());
    value = read_part(reader, tree, *argument, dsl::Use::elementwise);
  }

  void lower(NodeBuilder& builder) const override {
    const std::uint32_t written = builder.operand(target, true);
    const ir::Formula formula = builder.use(value);
    GeneratedWork& work = generate(
        builder, GeneratedWork::Kind::reduce,
        codegen::generate_reduce(builder.type_of(written), operation, typed(builder.plan().values, formula)),
        formula);
    work.target = written;
    work.operation = operation;
    if (std::ranges::count(work.inputs, codegen::Input::Kind::elements, &codegen::Input::kind) == 0)
      fail(value->position,
           fmt::format("'{}' names no whole buffer or slice, so there is nothing to reduce over",
                       value->text));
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
