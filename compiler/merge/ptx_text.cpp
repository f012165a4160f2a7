#include "compiler/merge/ptx_text.hpp"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "runtime/ptx/lexer.hpp"

namespace hotgraph::merge {

std::string TextEdits::result() const {
  std::string result;
  const char* done = text_.data();
  for (const auto& [start, edit] : edits_) {
    result.append(done, start).append(edit.second);
    done = start + edit.first;
  }
  return result.append(done, text_.data() + text_.size());
}

std::string rename(std::string_view ptx, const Renames& renames) {
  TextEdits edits{ptx};
  for (ptx::Lexer lexer{ptx}; !lexer.at(ptx::Token::Kind::end);) {
    const ptx::Token token = lexer.next();
    if (token.text == ".loc") {
      while (lexer.peek().line == token.line && !lexer.at(ptx::Token::Kind::end)) lexer.next();
      edits.replace(lexer.since(token.text), "");
    }
    if (token.kind != ptx::Token::Kind::name) continue;
    if (token.text.starts_with('%') && lexer.peek().text.size() == 2 && lexer.at(ptx::Token::Kind::directive))
      lexer.next();
    const std::string_view name = lexer.since(token.text);
    if (const auto found = renames.find(name); found != renames.end()) edits.replace(name, found->second);
  }
  return edits.result();
}

std::string declare(const ptx::Declaration& variable) {
  const bool is_external = variable.linkage == ptx::Linkage::external;
  const char* const space = variable.space == ptx::Space::shared     ? "shared"
                            : variable.space == ptx::Space::constant ? "const"
                                                                     : "global";
  std::string text =
      fmt::format("{}.{} .align {} .b8 {}[{}]", is_external ? ".extern " : "", space, variable.alignment,
                  variable.name, variable.bytes == 0 ? "" : std::to_string(variable.bytes));
  std::vector<unsigned> bytes;
  bytes.reserve(variable.initial.size());
  for (const std::byte byte : variable.initial) bytes.push_back(std::to_integer<unsigned>(byte));
  if (!bytes.empty()) text += fmt::format(" = {{{}}}", fmt::join(bytes, ", "));
  return text + ";\n";
}

std::string ptx_header(std::string_view version, std::string_view target) {
  return fmt::format(".version {}\n.target {}\n.address_size 64\n", version, target);
}

std::string_view ptx_version(const ptx::TranslationUnit& unit) {
  ptx::Lexer lexer{unit.text};
  lexer.expect(".version");
  return lexer.next().text;
}

std::optional<std::string> extract_kernel(const ptx::TranslationUnit& unit, std::string_view kernel) {
  const auto is_wanted = [&](const ptx::Routine& routine) {
    return routine.name == kernel && routine.body_offset != 0;
  };
  if (std::ranges::none_of(unit.routines, is_wanted)) return std::nullopt;
  std::set<std::string_view> reached{kernel};
  for (std::vector<std::string_view> pending{kernel}; !pending.empty();) {
    const std::string_view name = pending.back();
    pending.pop_back();
    for (const ptx::Routine& routine : unit.routines) {
      if (routine.name != name) continue;
      for (const ptx::Statement& statement : routine.statements) {
        for (ptx::Lexer lexer{statement.text}; !lexer.at(ptx::Token::Kind::end);) {
          const ptx::Token token = lexer.next();
          const bool may_be_symbol = token.kind == ptx::Token::Kind::name && !token.text.starts_with('%');
          if (may_be_symbol && reached.insert(token.text).second) pending.push_back(token.text);
        }
      }
    }
  }
  std::string text = ptx_header(ptx_version(unit), unit.target);
  for (const ptx::Declaration& variable : unit.variables) {
    if (reached.contains(variable.name)) text += declare(variable);
  }
  for (const ptx::Routine& routine : unit.routines) {
    if (reached.contains(routine.name)) text += rename(routine.text, {}) + '\n';
  }
  return text;
}

}  // namespace hotgraph::merge
