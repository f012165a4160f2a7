#include "dsl/check/scope.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dsl/expr/lexer.hpp"
#include "dsl/text.hpp"
#include "runtime/support/sort_unique.hpp"

namespace hotgraph::dsl {
namespace {

/// Sorted, so that a hint does not depend on the order of a hash table.
std::string suggest_among(std::string_view name, std::vector<std::string> known) {
  sort_unique(known);
  return suggest(name, known);
}

}  // namespace

const Symbol* Scope::find(std::string_view name) const {
  static constexpr Symbol variable{Symbol::Kind::variable};
  if (std::ranges::find(variables, name) != variables.end()) return &variable;
  const Symbol* local = graph != nullptr ? graph->names.find(name) : nullptr;
  return local != nullptr ? local : document->names.find(name);
}

bool Scope::is_partial() const {
  return document->names.is_partial || (graph != nullptr && graph->names.is_partial);
}

std::string Scope::suggest(std::string_view name, bool buffers, bool scalars) const {
  std::vector<std::string> known;
  const auto collect = [&](const SymbolTable& table) {
    for (const auto& [candidate, symbol] : table.symbols) {
      if (symbol.kind == Symbol::Kind::buffer ? buffers : scalars) known.push_back(candidate);
    }
  };
  collect(document->names);
  if (graph != nullptr) collect(graph->names);
  if (scalars) known.insert(known.end(), variables.begin(), variables.end());
  return suggest_among(name, std::move(known));
}

const Symbol* resolve(Reporter& reporter, const SymbolTable& table, Symbol::Kind kind, const Name& name) {
  const Symbol* symbol = table.find(name.text);
  if (symbol != nullptr && !symbol->left_out) return symbol;
  if (symbol != nullptr || table.is_partial || name.text.empty()) {
    reporter.leave_out();
    return nullptr;
  }
  std::string hint;
  if (reporter.wants_hints()) {
    std::vector<std::string> known;
    known.reserve(table.symbols.size());
    for (const auto& entry : table.symbols) known.push_back(entry.first);
    hint = suggest_among(name.text, std::move(known));
  }
  if (hint.empty()) hint = fmt::format("declare it under `{}s`", to_string(kind));
  reporter.error(name.position, fmt::format("unknown {} {}", to_string(kind), quote(name.text)),
                 std::move(hint));
  return nullptr;
}

bool declare(Reporter& reporter, SymbolTable& table, const Name& name, Symbol symbol) {
  if (name.text.empty()) {
    table.is_partial = true;
    return false;
  }
  const auto [place, is_new] = table.symbols.try_emplace(name.text, symbol);
  if (is_new) return true;
  Symbol& first = place->second;
  if (first.kind == symbol.kind) {
    reporter.error(name.position,
                   fmt::format("{} {} is declared twice", to_string(symbol.kind), quote(name.text)));
  } else {
    reporter.error(name.position,
                   fmt::format("{} is both a {} and a {}", quote(name.text), to_string(first.kind),
                               to_string(symbol.kind)),
                   "params, lets and buffers share one namespace");
    first.left_out = true;
  }
  return false;
}

bool check_usable_in_expressions(Reporter& reporter, const Name& name) {
  const std::string_view text = name.text;
  if (text.empty()) return false;
  if (!is_identifier(text)) {
    reporter.error(
        name.position, fmt::format("{} cannot be a name", quote(text)),
        key_typo_hint(text, "a name has letters, digits and '_', and does not start with a digit"));
    return false;
  }
  if (text == "i" || text == "launch" || is_keyword(text) || is_null_word(text)) {
    reporter.error(name.position, fmt::format("the name {} is reserved", quote(text)), "choose another");
    return false;
  }
  return true;
}

}  // namespace hotgraph::dsl
