#include "dsl/text.hpp"

#include <algorithm>

namespace hotgraph::dsl {

bool is_identifier(std::string_view text) {
  return !text.empty() && starts_word(text.front()) && std::ranges::all_of(text, continues_word);
}

bool is_null_word(std::string_view text) {
  return text == "null" || text == "Null" || text == "NULL" || text == "~";
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 72;
  std::size_t length = std::min(text.size(), longest);
  while (length > 0 && length < text.size() && continues_character(text[length])) --length;
  std::string result = "'";
  for (const char c : text.substr(0, length)) {
    result += static_cast<unsigned char>(c) < ' ' || c == '\x7F' ? ' ' : c;
  }
  return result + (length < text.size() ? "...'" : "'");
}

std::string curly_quote_hint(std::string_view text) {
  for (const std::string_view mark : {"\u2018", "\u2019", "\u201C", "\u201D", "\u201E"}) {
    if (text.find(mark) != std::string_view::npos) {
      return "curly quotes are ordinary text to YAML; write straight ones (\")";
    }
  }
  return {};
}

std::string key_typo_hint(std::string_view text, std::string otherwise) {
  if (std::string hint = curly_quote_hint(text); !hint.empty()) return hint;
  if (text.find(':') != std::string_view::npos) return "a key's colon needs a space after it";
  if (!text.empty() && std::ranges::all_of(text, is_digit)) {
    return "inside { }, a comma ends a value; write numbers as in 2.5 and 1_000, and a list in [ ]";
  }
  return otherwise;
}

Position position_within(const Position& whole, std::string_view text, std::size_t begin, std::size_t end) {
  if (!whole.file) return whole;
  const std::string_view line = whole.file->line(whole.line);
  const auto start = static_cast<std::size_t>(whole.column - 1);
  if (start > line.size() || !line.substr(start).starts_with(text.substr(0, end))) return whole;
  return {whole.file, whole.line, whole.column + static_cast<int>(begin), static_cast<int>(end - begin)};
}

}  // namespace hotgraph::dsl
