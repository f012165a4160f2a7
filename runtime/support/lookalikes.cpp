#include "runtime/support/diagnostics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

namespace hotgraph {
namespace {

/// A range of characters, which UTF-8 keeps in order.
struct FalseSpaces {
  std::string_view first;
  std::string_view last;
  std::string_view name;
  std::string_view remedy = "write an ordinary one";
};

constexpr std::array<FalseSpaces, 7> false_spaces{{
    {"\u00A0", "\u00A0", "a no-break space"},
    {"\u2000", "\u200A", "a typographic space"},
    {"\u200B", "\u200F", "an invisible character", "delete it"},
    {"\u202F", "\u202F", "a no-break space"},
    {"\u2060", "\u2060", "an invisible character", "delete it"},
    {"\u3000", "\u3000", "a full-width space"},
    {"\uFEFF", "\uFEFF", "an invisible character", "delete it"},
}};

/// Hyphens, dashes, bullets and the minus sign, which word processors put in the place of a list's '-'.
constexpr std::array<std::string_view, 8> false_dashes{"\u2010", "\u2011", "\u2012", "\u2013",
                                                       "\u2014", "\u2022", "\u2212", "\u25E6"};

struct FalseSpaceMatch {
  std::size_t offset{};
  FalseSpaces kind;
};

std::optional<FalseSpaceMatch> find_false_space(std::string_view text) {
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    if (static_cast<unsigned char>(text[offset]) < 0x80) continue;
    for (const FalseSpaces& kind : false_spaces) {
      const std::string_view character = text.substr(offset, kind.first.size());
      if (kind.first <= character && character <= kind.last) return FalseSpaceMatch{offset, kind};
    }
  }
  return std::nullopt;
}

std::optional<std::string_view> find_false_dash(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  return std::ranges::find(false_dashes, word) == false_dashes.end() ? std::nullopt : std::optional{word};
}

std::string_view without_comment(std::string_view line) {
  return line.starts_with('#') ? std::string_view{} : line.substr(0, line.find(" #"));
}

/// A parser often gets stuck only on the line after the cause, so the last one with text counts too.
std::string hint_near(const SourceFile& file, int last) {
  constexpr int farthest = 8;
  for (int number = last; number >= std::max(1, last - farthest); --number) {
    const std::string_view line = without_comment(file.line(number));
    if (const std::optional<FalseSpaceMatch> found = find_false_space(line)) {
      return fmt::format("line {} has {} at column {}; {}", number, found->kind.name, found->offset + 1,
                         found->kind.remedy);
    }
    if (const std::optional<std::string_view> dash = find_false_dash(line))
      return fmt::format("line {} starts with '{}'; an item of a list starts with a plain '-'", number,
                         *dash);
    if (number < last && line.find_first_not_of(' ') != std::string_view::npos) break;
  }
  return {};
}

}  // namespace

std::string lookalike_hint(const Position& where, std::string_view wording) {
  if (std::string hint = where.file ? hint_near(*where.file, where.line) : ""; !hint.empty()) return hint;
  const std::optional<FalseSpaceMatch> found = find_false_space(wording);
  return found ? fmt::format("the quoted text has {}; {}", found->kind.name, found->kind.remedy) : "";
}

}  // namespace hotgraph
