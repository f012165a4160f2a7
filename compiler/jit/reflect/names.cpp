#include "compiler/jit/reflect/names.hpp"

#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

constexpr std::size_t longest_name = 1024;

/// The length of the bracketed group that `text` starts with, or `nowhere` when it is not closed properly.
/// Inside `( )` and `[ ]`, angle brackets may be operators, and are not matched.
std::size_t group_length(std::string_view text) {
  std::string closers;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool matches_angles = closers.empty() || closers.back() == '>';
    if (c == '(' || c == '[' || (c == '<' && matches_angles)) {
      closers += c == '(' ? ')' : c == '[' ? ']' : '>';
    } else if (c == ')' || c == ']' || (c == '>' && matches_angles)) {
      if (!closers.ends_with(c)) return nowhere;
      closers.pop_back();
    }
    if (closers.empty()) return at + 1;
  }
  return nowhere;
}

/// Removes a group that opens with `opener`, and returns what is between its brackets.
std::optional<std::string_view> consume_group(std::string_view& text, char opener) {
  const std::size_t length = text.starts_with(opener) ? group_length(text) : nowhere;
  if (length == nowhere) return std::nullopt;
  const std::string_view inside = text.substr(1, length - 2);
  text = trim(text.substr(length));
  return trim(inside);
}

/// No character or pair that could end an expression, a line or the file's meaning: `;{}#"\`, comments and
/// digraphs.
bool has_only_name_characters(std::string_view text) {
  const auto is_allowed = [](char c) { return is_word(c) || contains(" :<>,()[]*&+-./!=|^~", {&c, 1}); };
  return std::ranges::all_of(text, is_allowed) && !contains(text, "//") && !contains(text, "/*");
}

std::optional<std::vector<std::string>> parse_parts(std::string_view text) {
  std::vector<std::string> parts;
  consume(text, "::");
  do {
    text = trim(text);
    const std::string_view word = leading_word(text);
    if (!is_identifier(word)) return std::nullopt;
    parts.emplace_back(word);
    text = trim(text.substr(word.size()));
    consume_group(text, '<');
  } while (consume(text, "::"));
  if (!text.empty()) return std::nullopt;
  return parts;
}

}  // namespace

std::optional<Name> parse_name(std::string_view text) {
  if (text.size() > longest_name || !has_only_name_characters(text)) return std::nullopt;
  text = trim(text);
  std::optional<std::string_view> cast;
  if (leading_word(text) == "static_cast") {
    text = trim(text.substr(leading_word(text).size()));
    cast = consume_group(text, '<');
    const auto operand = consume_group(text, '(');
    if (!cast || !operand || !text.empty()) return std::nullopt;
    text = *operand;
  } else {
    cast = consume_group(text, '(');
  }
  // The type is about to stand between angle brackets, which it must not close.
  if (cast && group_length('<' + std::string{*cast} + '>') != cast->size() + 2) return std::nullopt;
  consume(text, "&");
  text = trim(text);
  auto parts = parse_parts(text);
  if (!parts) return std::nullopt;
  return Name{std::string{text}, std::move(*parts), std::string{cast.value_or("")}};
}

std::string spell_type(std::string_view type) {
  constexpr std::string_view trailing = " const*";
  const std::string_view pointee = type.substr(0, type.size() - trailing.size());
  if (!type.ends_with(trailing) || pointee.ends_with('*')) return std::string{type};
  return "const " + std::string{pointee} + '*';
}

bool is_same_name(std::string_view a, std::string_view b) {
  const auto squeeze = [](std::string_view name) {
    consume(name, "::");
    std::string text{name};
    std::erase(text, ' ');
    return text;
  };
  return squeeze(a) == squeeze(b);
}

std::vector<std::string_view> template_arguments(std::string_view type) {
  type.remove_prefix(std::min(type.find('<'), type.size()));
  const std::string_view list = consume_group(type, '<').value_or("");
  std::vector<std::string_view> arguments;
  for (std::size_t begin = 0; begin < list.size();) {
    std::size_t end = begin;
    while (end < list.size() && list[end] != ',')
      end += std::min(group_length(list.substr(end)), list.size());
    arguments.push_back(trim(list.substr(begin, end - begin)));
    begin = end + 1;
  }
  return arguments;
}

}  // namespace hotgraph::jit
