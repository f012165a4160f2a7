#include "dsl/read/reader.hpp"

#include <fmt/core.h>

#include <utility>

#include "dsl/expr/evaluate.hpp"
#include "dsl/text.hpp"

namespace hotgraph::dsl {
namespace {

std::string element_type_hint(std::string_view name, bool may_be_struct) {
  constexpr std::pair<std::string_view, std::string_view> c_names[] = {
      {"float", "f32"}, {"double", "f64"}, {"half", "f16"}, {"int", "i32"}, {"unsigned", "u32"},
      {"uint", "u32"},  {"long", "i64"},   {"char", "i8"},  {"bool", "u8"}};
  for (const auto& [c_name, ours] : c_names) {
    if (name == c_name) return fmt::format("did you mean '{}'?", ours);
  }
  std::string hint = "the types are";
  for (int k = 0; k <= static_cast<int>(ElementType::c128); ++k) {
    hint += fmt::format(" {}", to_string(static_cast<ElementType>(k)));
  }
  // With a digit so early, as in `f33` or `fp16`, it is more likely a slip than a C++ name.
  if (!may_be_struct || std::ranges::any_of(name.substr(0, 3), is_digit)) return hint;
  return fmt::format("for a struct of a module, write `type: {{struct: {}}}`; {}", name, hint);
}

}  // namespace

std::string Reader::text(const Tree& tree) const {
  if (tree.kind == Tree::Kind::list || tree.kind == Tree::Kind::map) report_mismatch(reporter, tree, "text");
  return tree.text;
}

Name Reader::name(const Tree& tree) const {
  if (tree.kind != Tree::Kind::scalar || tree.text.empty()) {
    report_mismatch(reporter, tree, "a name");
  } else if (std::ranges::any_of(tree.text, [](unsigned char c) { return c < ' '; })) {
    reporter.error(tree.position,
                   fmt::format("{} holds a line break or another control character", quote(tree.text)));
  } else if (std::string hint = curly_quote_hint(tree.text.substr(0, 3)); !hint.empty()) {
    reporter.error(tree.position, fmt::format("{} starts with a curly quote", quote(tree.text)),
                   std::move(hint));
  } else {
    return {tree.text, tree.position};
  }
  return {{}, tree.position};
}

FilePath Reader::path(const Tree& tree) const {
  const std::string written = name(tree).text;
  if (written.empty()) return {.position = tree.position};
  const std::filesystem::path& folder = scope.document->directory;
  return {.path = folder / written, .position = tree.position, .folder = folder};
}

std::size_t Reader::choice(const Tree& tree, std::string_view what, FieldTable::Keys choices) const {
  const std::string word = name(tree).text;
  const auto* found = std::ranges::find(choices, word);
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  if (!word.empty()) {
    reporter.error(tree.position, fmt::format("unknown {} {}", what, quote(word)),
                   suggest(word, std::vector<std::string>(choices.begin(), choices.end())));
  }
  return 0;
}

std::optional<ElementType> Reader::element_type(const Tree& tree, bool may_be_struct) const {
  const std::string word = name(tree).text;
  const std::optional<ElementType> type = parse_element_type(word);
  if (!type && !word.empty()) {
    reporter.error(tree.position, fmt::format("unknown element type {}", quote(word)),
                   key_typo_hint(word, element_type_hint(word, may_be_struct)));
  }
  return type;
}

ExprPtr Reader::expr(const Tree& tree, Use use) const {
  if (tree.kind != Tree::Kind::scalar) {
    const bool may_be_scalar = use < Use::buffer || use == Use::argument || use == Use::kernel_argument;
    report_mismatch(reporter, tree, may_be_scalar ? "an expression" : "a buffer");
    return std::make_shared<const Expr>();
  }
  ExprPtr parsed = expr(tree.text, tree.position, use);
  if (node != nullptr && use != Use::constant && use != Use::condition)
    node->expressions.emplace_back(&tree, parsed);
  return parsed;
}

ExprPtr Reader::expr(std::string source, const Position& position, Use use) const {
  try {
    ExprPtr parsed = make_expr(std::move(source), position);
    check_use(reporter, scope, *parsed, use);
    return parsed;
  } catch (const PipelineError& error) {
    reporter.error(error);
    return std::make_shared<const Expr>();
  }
}

std::vector<ExprPtr> Reader::axes(const Tree& tree, Use use, std::size_t most) const {
  if (tree.kind != Tree::Kind::list) return {expr(tree, use)};
  if (tree.items.empty() || tree.items.size() > most) {
    reporter.error(tree.position,
                   fmt::format("expected 1 to {} axes, but found {}", most, tree.items.size()));
  }
  return each(tree, as(use));
}

std::optional<Value> Reader::constant(const Tree& tree) const {
  const std::size_t flaws = reporter.flaws();
  const ExprPtr parsed = expr(tree, Use::constant);
  if (reporter.flaws() != flaws) return std::nullopt;
  try {
    return evaluate_constant(*parsed);
  } catch (const PipelineError& error) {
    reporter.error(error);
    return std::nullopt;
  }
}

std::vector<const Tree::Entry*> Reader::entries(const Tree& tree, std::string_view wanted) const {
  if (tree.kind != Tree::Kind::map && tree.kind != Tree::Kind::null) report_mismatch(reporter, tree, wanted);
  std::vector<const Tree::Entry*> found;
  for (const Tree::Entry& entry : tree.entries) {
    if (!is_extension(entry.key->text)) found.push_back(&entry);
  }
  return found;
}

}  // namespace hotgraph::dsl
