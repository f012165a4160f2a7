#include "dsl/yaml/syntax_errors.hpp"

#include <fmt/core.h>
#include <yaml-cpp/exceptions.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "dsl/limits.hpp"
#include "dsl/text.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::dsl {
namespace {

bool is_any_of(char c, std::string_view set) { return set.find(c) != npos; }

std::string_view line_at(const SourceText& source, std::size_t offset) {
  const std::size_t start = source.line_start(offset);
  return source.text().substr(start, source.line_end(offset) - start);
}

/// The last character before `offset` on its line that is not blank; a line feed when there is none.
char previous_mark(const SourceText& source, std::size_t offset) {
  const std::size_t found = offset == 0 ? npos : source.text().find_last_not_of(" \t", offset - 1);
  return found == npos ? '\n' : source.at(found);
}

std::optional<Diagnostic> find_indenting_tab(const SourceText& source, std::size_t offset) {
  // What follows the dash of a list is indented too.
  const std::size_t first = source.text().find_first_not_of(" -", source.line_start(offset));
  if (source.at(first) != '\t') return std::nullopt;
  return diagnose(source.position(first), "a tab is used for indentation",
                  "YAML is indented with ordinary spaces");
}

/// For a bracket inside brackets: whether it stands in the middle of a value, as in `[x[0:n], y]`.
std::optional<Diagnostic> find_unquoted_bracket(const SourceText& source, std::size_t offset) {
  if (is_any_of(previous_mark(source, offset), "[]{},:-\"'\n")) return std::nullopt;
  const std::size_t begin = source.next_token(source.text().find_last_of("[{,:\n", offset - 1) + 1);
  if (source.at(begin) == '&') return std::nullopt;
  return needs_quotes(source, begin, offset);
}

/// Follows quotes and brackets from the suspect text to the parser's stop, and on until they balance.
std::optional<Diagnostic> find_stray_delimiter(const SourceText& source, const ParserStop& stop) {
  std::vector<std::size_t> open;
  for (std::size_t k = stop.suspect; k < source.text().size() && (k <= stop.offset || !open.empty()); ++k) {
    const char c = source.at(k);
    if (c == '#' && (k == 0 || is_space(source.at(k - 1)))) {
      k = source.line_end(k);
    } else if (is_any_of(c, "\"'") && is_any_of(previous_mark(source, k), "[{,:-\n")) {
      const std::size_t closing = source.closing_quote(k);
      if (closing > source.line_end(k) && k <= stop.offset) return unclosed_quote(source, k);
      k = std::min(closing, source.line_end(k));
    } else if (is_any_of(c, "[{")) {
      if (auto found = !open.empty() && k <= stop.offset ? find_unquoted_bracket(source, k) : std::nullopt)
        return found;
      open.push_back(k);
    } else if (is_any_of(c, "]}") && !open.empty()) {
      if (source.at(open.back()) != (c == ']' ? '[' : '{')) break;
      open.pop_back();
    }
  }
  if (open.empty()) return std::nullopt;
  return diagnose(source.position(open.back()),
                  fmt::format("this '{}' is never closed", source.at(open.back())));
}

/// In `x:{` or `x:[`, up to where the parser got stuck.
std::size_t colon_before_bracket(const SourceText& source, const ParserStop& stop) {
  for (std::size_t k = source.line_start(stop.offset) + 1; k < stop.offset; ++k) {
    if (source.at(k) == ':' && continues_word(source.at(k - 1)) && is_any_of(source.at(k + 1), "[{"))
      return k;
  }
  return npos;
}

/// A line such as `n:1` or `- id:a` has no key to YAML, which gets stuck only on the line below.
std::size_t tight_colon_above(const SourceText& source, const ParserStop& stop) {
  const std::size_t start = source.line_start(stop.offset);
  if (start == 0) return npos;
  const bool is_item = trim(line_at(source, start - 1)).starts_with("- ");
  if (stop.reason != YAML::ErrorMsg::MAP_VALUE && !is_item) return npos;
  std::size_t colon = source.text().find_first_not_of(" -", source.line_start(start - 1));
  while (continues_word(source.at(colon))) ++colon;
  return source.at(colon) == ':' && !is_space(source.at(colon + 1)) ? colon : npos;
}

std::optional<Diagnostic> find_tight_colon(const SourceText& source, const ParserStop& stop) {
  const std::size_t colon = std::min(tight_colon_above(source, stop), colon_before_bracket(source, stop));
  if (colon == npos) return std::nullopt;
  return diagnose(source.position(colon), "this colon needs a space after it");
}

Diagnostic reword(const SourceText& source, const ParserStop& stop) {
  namespace reasons = YAML::ErrorMsg;
  const Position where = source.position(stop.offset);
  if (stop.reason.starts_with(reasons::UNKNOWN_ANCHOR)) {
    return diagnose(where, "this alias has no anchor", "an alias `*name` needs an earlier `&name`");
  }
  if (stop.reason.starts_with(reasons::INVALID_ESCAPE)) {
    return diagnose(where, "unknown escape after a backslash", "double the backslash, or use single quotes");
  }
  if (stop.reason == reasons::MAP_VALUE) {
    return diagnose(where, "unexpected ':'",
                    "line this key up with its neighbours, or quote a value that holds ': '");
  }
  if (stop.reason == reasons::END_OF_SEQ_FLOW) return diagnose(where, "expected ',' or ']'");
  if (stop.reason == reasons::END_OF_MAP_FLOW) return diagnose(where, "expected ',' or '}'");
  if (stop.reason == reasons::FLOW_END) return diagnose(where, "this bracket closes nothing");
  if (stop.reason == reasons::END_OF_MAP || stop.reason == reasons::END_OF_SEQ ||
      stop.reason == reasons::BLOCK_ENTRY) {
    if (previous_mark(source, stop.offset) != '\n') {
      return diagnose(where, "unexpected text after a value", "put the whole value in quotes");
    }
    return diagnose(where, "this line does not fit the lines above it",
                    "line up the keys of a map, and the dashes of a list; a key ends with ': '");
  }
  if (stop.reason == reasons::UNKNOWN_TOKEN) {
    if (source.text().substr(std::min(stop.offset, source.text().size())).starts_with("```"))
      return diagnose(where, "this is a Markdown fence", "remove the lines that start with three backticks");
    return diagnose(where, "a YAML value cannot start with this character", "put the whole value in quotes");
  }
  return diagnose(where, "invalid YAML: " + quote(stop.reason));
}

}  // namespace

Diagnostic explain(const SourceText& source, const ParserStop& stop) {
  if (auto found = find_indenting_tab(source, stop.offset)) return *found;
  if (std::string hint = curly_quote_hint(line_at(source, stop.offset)); !hint.empty()) {
    return diagnose(source.position(stop.offset), "this text needs straight quotes", std::move(hint));
  }
  if (auto found = find_stray_delimiter(source, stop)) return *found;
  if (auto found = find_tight_colon(source, stop)) return *found;
  return reword(source, stop);
}

Diagnostic explain_leftover(const SourceText& source, std::size_t offset) {
  const std::string_view rest = source.text().substr(offset, source.line_end(offset) - offset);
  const Position where = source.position(offset, rest.size());
  if (rest.starts_with("---")) {
    return diagnose(where, "a second YAML document starts here", "a pipeline file holds one document");
  }
  if (auto found = find_indenting_tab(source, offset)) return *found;
  return diagnose(
      where, "this text lies outside the YAML document",
      "a document ends at its closing bracket, at '...', or at a line indented less than its first");
}

Diagnostic unclosed_quote(const SourceText& source, std::size_t opening) {
  return diagnose(source.position(opening), "this quote is never closed",
                  "close it on this line, or indent the lines that continue it");
}

Diagnostic needs_quotes(const SourceText& source, std::size_t begin, std::size_t cut) {
  return diagnose(source.position(begin, cut + 1 - begin),
                  fmt::format("inside [ ] or {{ }}, a value with '{}' must be quoted", source.at(cut)),
                  R"~(put the whole value in quotes, as in ["x[0:n]", "max(a, b)"])~");
}

Diagnostic too_deep(const Position& where) {
  return diagnose(where,
                  fmt::format("lists and maps nest deeper than the limit of {}", limits::yaml_nesting));
}

Diagnostic too_many_values(const Position& where) {
  return diagnose(where,
                  fmt::format("with aliases expanded, the file has more values than the limit of {}",
                              limits::yaml_values),
                  "keep large data in a .npy file");
}

}  // namespace hotgraph::dsl
