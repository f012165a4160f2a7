#include "compiler/jit/reflect/identifier_index.hpp"

#include <span>
#include <vector>

#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

using Statement = std::span<const std::string>;

bool has_static_storage(Statement statement) {
  return std::ranges::any_of(statement, [](const std::string& token) {
    return is_one_of(token, {"__device__", "__managed__", "static", "constexpr"});
  });
}

/// The name that `const float table[2] = ...` declares; empty for anything writable or harder to read.
std::string_view constant_declared_by(Statement statement) {
  bool is_const = false, is_constexpr = false;
  std::string_view name;
  for (const std::string& token : statement) {
    if (token == "[" || token == "=") break;
    if (token == "(") return {};
    is_constexpr = is_constexpr || token == "constexpr";
    is_const = token == "const" || (is_const && !is_one_of(token, {"*", ">", "&"}));
    name = token;
  }
  return is_const || is_constexpr ? name : std::string_view{};
}

}  // namespace

void IdentifierIndex::add(const LexedSource& source) {
  add_words(source.code);
  add_declarations(source.code);
  for (const Tokens& directive : source.directives) {
    if (directive.size() < 3 || directive[0] != "define") continue;
    add_words(directive);
    functions_.insert(directive[1]);
    if (directive.size() == 3) functions_.insert(directive[2]);
    has_macro_functions_ = has_macro_functions_ || directive[2] == "#(";
    pastes_ = pastes_ || std::ranges::count(directive, "##") > 0;
  }
}

void IdentifierIndex::add_words(const Tokens& tokens) {
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (!is_word(tokens[at][0])) continue;
    words_.insert(tokens[at]);
    if (at + 1 == tokens.size()) break;
    if (tokens[at + 1] == "(") functions_.insert(tokens[at]);
    if (at > 0 && is_one_of(tokens[at - 1], {"(", ","}) && is_one_of(tokens[at + 1], {",", ")"}))
      arguments_.insert(tokens[at]);
  }
}

void IdentifierIndex::add_declarations(const Tokens& code) {
  for (auto begin = code.begin(); begin != code.end();) {
    const auto end = std::find_if(begin, code.end(), [](const std::string& token) {
      return is_one_of(token, {";", "{", "}"});
    });
    if (const Statement statement{begin, end}; has_static_storage(statement)) {
      if (const std::string_view name = constant_declared_by(statement); !name.empty()) {
        constants_.emplace(name);
      } else {
        mutables_.insert(begin, end);
      }
    }
    begin = end == code.end() ? end : end + 1;
  }
}

bool IdentifierIndex::can_paste(std::string_view word) const {
  if (!pastes_) return false;
  std::vector<bool> reachable(word.size() + 1);
  reachable[0] = true;
  for (std::size_t begin = 0; begin < word.size(); ++begin) {
    if (!reachable[begin]) continue;
    for (std::size_t end = begin + 1; end <= word.size(); ++end) {
      const bool is_piece = end - begin < word.size() && words_.contains(word.substr(begin, end - begin));
      if (is_piece) reachable[end] = true;
    }
  }
  return reachable.back();
}

bool IdentifierIndex::can_spell(std::string_view word) const {
  return words_.contains(word) || can_paste(word);
}

bool IdentifierIndex::may_name_function(std::string_view word) const {
  return functions_.contains(word) || (has_macro_functions_ && arguments_.contains(word)) || can_paste(word);
}

bool IdentifierIndex::is_constant(std::string_view word) const {
  return constants_.contains(word) && !mutables_.contains(word);
}

}  // namespace hotgraph::jit
