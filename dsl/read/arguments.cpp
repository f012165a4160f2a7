#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "dsl/expr/lexer.hpp"
#include "dsl/limits.hpp"
#include "dsl/read/reader.hpp"
#include "dsl/text.hpp"

namespace hotgraph::dsl {
namespace {

struct Surroundings {
  Use use{};
  std::optional<ElementType> tag{};
  std::size_t depth{};
};

/// A gap, as in `[a, , b]`, is a null to YAML, but more likely a slip than a null pointer.
bool is_null_pointer(const Tree& tree) {
  return is_null_word(tree.text) || (tree.kind == Tree::Kind::null && !tree.position.file);
}

/// C++'s own names for types cannot be those of members, so they are taken for a mistaken type.
bool names_type(const Tree::Entry& entry) {
  constexpr std::array<std::string_view, 8> keywords{"float", "double", "int",  "unsigned",
                                                     "long",  "short",  "char", "bool"};
  const std::string& key = entry.key->text;
  return parse_element_type(key) || !is_identifier(key) || std::ranges::count(keywords, key) > 0;
}

/// `Fast` or `Mode::Fast`, where the pipeline has no such name.
bool is_word(const Scope& scope, std::string_view text) {
  if (scope.is_partial() || scope.find(text) != nullptr || is_keyword(text) || is_builtin_name(text))
    return false;
  for (std::size_t end = text.find("::"); end != npos; end = text.find("::")) {
    if (!is_identifier(text.substr(0, end))) return false;
    text.remove_prefix(end + 2);
  }
  return is_identifier(text);
}

Argument read(const Reader& reader, const Tree& tree, Surroundings around);

Argument read_tagged(const Reader& reader, const Tree& map, Surroundings around) {
  if (map.entries.size() != 1 || around.tag) {
    reader.reporter.error(map.position, "a value takes exactly one type",
                          "write `{f32: a}`, or `[{f32: a}, {i32: n}]` for a struct");
    return {};
  }
  around.tag = reader.element_type(*map.entries[0].key);
  if (!around.tag) return {};
  if (around.use == Use::kernel_argument) around.use = Use::launch_value;
  return read(reader, *map.entries[0].value, around);
}

Argument read(const Reader& reader, const Tree& tree, Surroundings around) {
  const bool is_map = tree.kind == Tree::Kind::map;
  if (is_map && (around.tag || (!tree.entries.empty() && std::ranges::all_of(tree.entries, names_type))))
    return read_tagged(reader, tree, around);
  Argument argument{.position = tree.position, .tag = around.tag};
  if (!is_map && tree.kind != Tree::Kind::list) {
    // A constant's pointer member may be null, but a constant with no value is a slip.
    const bool may_be_null = around.use == Use::kernel_argument || (around.depth > 0 && !around.tag);
    if (may_be_null && is_null_pointer(tree)) return argument;
    if (!around.tag && is_word(reader.scope, tree.text)) {
      argument.kind = Argument::Kind::word;
      argument.word = tree.text;
      argument.hint = reader.scope.suggest(tree.text, around.use == Use::kernel_argument, true);
      return argument;
    }
    argument.kind = Argument::Kind::expression;
    argument.value = reader.expr(tree, around.use);
  } else if (++around.depth > limits::yaml_nesting) {
    reader.reporter.error(tree.position,
                          fmt::format("lists nest deeper than the limit of {}", limits::yaml_nesting));
  } else if (is_map) {
    argument.kind = Argument::Kind::map;
    for (const Tree::Entry* entry : reader.entries(tree, "a map from members to values")) {
      argument.keys.push_back(reader.name(*entry->key));
      argument.items.push_back(read(reader, *entry->value, around));
    }
  } else {
    argument.kind = Argument::Kind::list;
    argument.items = reader.each(tree, [&](const Tree& item) { return read(reader, item, around); });
  }
  return argument;
}

}  // namespace

Argument Reader::argument(const Tree& tree, Use use) const { return read(*this, tree, {use}); }

}  // namespace hotgraph::dsl
