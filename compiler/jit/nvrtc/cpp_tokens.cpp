#include "compiler/jit/nvrtc/cpp_tokens.hpp"

#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

std::string join_continued_lines(std::string_view source) {
  std::string text;
  consume(source, "\xEF\xBB\xBF");
  while (!source.empty()) {
    if (consume(source, "\\\n") || consume(source, "\\\r\n")) continue;
    const std::size_t plain = std::min(source.find('\\', 1), source.size());
    text += source.substr(0, plain);
    source.remove_prefix(plain);
  }
  return text;
}

std::size_t length_through(std::string_view text, std::string_view end, std::size_t from) {
  const std::size_t found = text.find(end, from);
  return found == nowhere ? text.size() : found + end.size();
}

/// A literal that is never closed ends with its line, as an apostrophe in skipped text does.
std::size_t literal_length(std::string_view text, char closer) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != closer && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
  return std::min(at < text.size() && text[at] == closer ? at + 1 : at, text.size());
}

std::size_t word_length(std::string_view text) {
  std::size_t length = leading_word(text).size();
  const auto continues_number = [&] { return length + 1 < text.size() && text[length] == '\''; };
  while (is_digit(text[0]) && continues_number()) length += 1 + leading_word(text.substr(length + 1)).size();

  const std::string_view rest = text.substr(length);
  if (!rest.starts_with('"') || !is_one_of(text.substr(0, length), {"R", "LR", "uR", "UR", "u8R"}))
    return length;
  const std::string delimiter{rest.substr(1, rest.find('(') - 1)};
  return length_through(text, ")" + delimiter + '"', length);
}

bool expects_header_name(const Tokens& directive) {
  if (directive.size() == 1) return is_one_of(directive[0], {"include", "include_next"});
  return directive.size() > 2 && directive.back() == "(" &&
         directive[directive.size() - 2].starts_with("__has_include");
}

std::size_t token_length(std::string_view text, bool is_header_name) {
  if (is_word(text[0])) return word_length(text);
  if (text[0] == '"' || text[0] == '\'') return literal_length(text, text[0]);
  if (text[0] == '<' && is_header_name) return literal_length(text, '>');
  return text.starts_with("##") ? 2 : 1;
}

/// How much white space or comment `text` starts with, short of a line end.
std::size_t gap_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return length_through(text, "*/", 2);
  return is_space(text[0]) ? 1 : 0;
}

}  // namespace

LexedSource lex(std::string_view source) {
  const std::string joined = join_continued_lines(source);
  std::string_view text = joined;
  LexedSource lexed;
  bool at_line_start = true, in_directive = false;
  while (!text.empty()) {
    if (consume(text, "\n")) {
      at_line_start = true;
      in_directive = false;
    } else if (const std::size_t gap = gap_length(text); gap > 0) {
      text.remove_prefix(gap);
    } else if (at_line_start && (consume(text, "#") || consume(text, "%:"))) {
      at_line_start = false;
      in_directive = true;
      lexed.directives.emplace_back();
    } else {
      at_line_start = false;
      Tokens& tokens = in_directive ? lexed.directives.back() : lexed.code;
      const std::size_t length = token_length(text, in_directive && expects_header_name(tokens));
      tokens.emplace_back(text.substr(0, length));
      text.remove_prefix(length);
      if (in_directive && tokens.size() == 2 && tokens[0] == "define" && consume(text, "("))
        tokens.emplace_back("#(");
    }
  }
  return lexed;
}

}  // namespace hotgraph::jit
