#include "dsl/yaml/parse.hpp"

#include <fmt/core.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <sstream>
#include <string>
#include <utility>

#include "dsl/limits.hpp"
#include "dsl/text.hpp"
#include "dsl/yaml/source_text.hpp"
#include "dsl/yaml/syntax_errors.hpp"
#include "dsl/yaml/tree_builder.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::dsl {
namespace {

/// The ten bits of the escape that starts `text`, if it is a surrogate of the half that begins at `first`.
std::optional<unsigned> surrogate(std::string_view text, unsigned first) {
  unsigned code = 0;
  if (!text.starts_with("\\u") || text.size() < 6) return std::nullopt;
  const std::string_view digits = text.substr(2, 4);
  std::from_chars(digits.begin(), digits.end(), code, 16);
  return code - first < 0x400 ? std::optional{code - first} : std::nullopt;
}

/// A string in double quotes with each surrogate pair as one escape, padded to its old length.
std::string join_surrogates(std::string_view quoted) {
  std::string joined;
  for (std::string_view rest = quoted; !rest.empty();) {
    const auto high = surrogate(rest, 0xD800);
    const auto low = high ? surrogate(rest.substr(6), 0xDC00) : std::nullopt;
    const std::string_view taken = rest.substr(0, low ? 12 : rest[0] == '\\' ? 2 : 1);
    joined += low ? fmt::format("\\U{:08X}", 0x10000 + (*high << 10U | *low)) : std::string{taken};
    rest.remove_prefix(taken.size());
  }
  return joined.append(quoted.size() - joined.size(), ' ');
}

/// Tells block scalars, strings and comments apart, and knows no more of YAML.
class Respeller {
 public:
  Respeller(const SourceText& source, std::string& text) : source_(source), text_(text) {}

  void run() {
    for (std::size_t start = 0; start < text_.size();) start = respell_line(start) + 1;
  }

 private:
  std::size_t respell_line(std::size_t start) {
    const std::size_t end = source_.line_end(start);
    const std::size_t first = std::min(text_.find_first_not_of(" \t", start), end);
    const std::size_t spaces = source_.indentation(start);
    if (is_in_block_ && first < end && block_indentation_ == npos)
      block_indentation_ = std::max<std::size_t>(spaces, 1);
    if (is_in_block_ && spaces >= block_indentation_) return end;
    // Straight after a block, a tab and a `#` may as well be a line of CUDA that lacks its indentation.
    if (first == end || (text_[first] == '#' && !is_in_block_))
      text_.replace(start, first - start, first - start, ' ');
    if (first == end) return end;
    is_in_block_ = false;
    return respell_tokens(first);
  }

  /// Returns the end of the line, which a string may have carried further down.
  std::size_t respell_tokens(std::size_t at) {
    for (bool starts_value = true; at < text_.size() && text_[at] != '\n'; ++at) {
      const char c = text_[at];
      if (is_space(c)) continue;
      if (c == '#' && (at == 0 || is_space(text_[at - 1]))) return source_.line_end(at);
      if (starts_value && (c == '|' || c == '>')) {
        is_in_block_ = true;
        block_indentation_ = npos;
        return source_.line_end(at);
      }
      if (starts_value && (c == '"' || c == '\'')) {
        const std::size_t last = source_.closing_quote(at);
        if (last == npos) return text_.size();
        const std::size_t length = last + 1 - at;
        if (c == '"') text_.replace(at, length, join_surrogates(source_.text().substr(at, length)));
        at = last;
      }
      if (starts_value && c == '&') {
        while (at + 1 < text_.size() && !is_space(text_[at + 1])) ++at;
      } else {
        starts_value = std::string_view{":,[{"}.find(c) != npos || (starts_value && c == '-');
      }
    }
    return at;
  }

  const SourceText& source_;
  std::string& text_;
  bool is_in_block_{};
  std::size_t block_indentation_ = npos;  ///< Unknown until the block's first line of text.
};

/// The text respelled where yaml-cpp refuses what YAML or JSON allows: a `%YAML` line, tabs on a blank line
/// or before a comment, and surrogate pairs of escapes. Every token keeps its offset.
std::string parser_input(const SourceText& source) {
  std::string text{source.text()};
  // yaml-cpp would read the version in `%YAML 1.2` by the locale's rules, so it gets a comment instead.
  if (const std::size_t first = source.next_token(0); source.at(first) == '%') text[first] = '#';
  Respeller{source, text}.run();
  return text;
}

[[noreturn]] void fail_in_file(std::string name, std::string message, std::string hint = {}) {
  throw PipelineError({{.file = std::move(name), .message = std::move(message), .hint = std::move(hint)}});
}

/// yaml-cpp holds every token of a bracketed value, at 100 bytes each, before it reports the first, so the
/// builder's exact limits would come gigabytes late. This count includes quoted text, hence the slack.
void refuse_runaway_brackets(const SourceText& source) {
  constexpr std::size_t deepest = 1000 * limits::yaml_nesting;
  const std::string_view text = source.text();
  std::size_t depth = 0;
  std::size_t values = 0;
  for (std::size_t k = 0; k < text.size(); ++k) {
    const bool opens = text[k] == '[' || text[k] == '{';
    if (opens && ++depth > deepest) throw PipelineError({too_deep(source.position(k))});
    if ((text[k] == ']' || text[k] == '}') && depth > 0) --depth;
    if ((opens || text[k] == ',') && ++values > limits::yaml_values) {
      throw PipelineError({too_many_values(source.position(k))});
    }
  }
}

/// yaml-cpp skips a line that starts with `%`, wherever it stands.
void refuse_directives(const SourceText& source, Diagnostics& diagnostics) {
  const std::size_t first_token = source.next_token(0);
  for (std::size_t start = 0; start < source.text().size(); start = source.line_end(start) + 1) {
    if (source.at(start) != '%' ||
        (start == first_token && source.text().substr(start).starts_with("%YAML ")))
      continue;
    diagnostics.add(source.position(start), "YAML reads a line that starts with '%' as a directive",
                    "a comment starts with '#'");
  }
}

TreePtr build_tree(const SourceText& source, Diagnostics& diagnostics) {
  TreeBuilder builder{source, diagnostics};
  std::istringstream stream{parser_input(source)};
  try {
    YAML::Parser parser{stream};
    // The builder refuses a second document as soon as it starts.
    if (parser.HandleNextDocument(builder)) parser.HandleNextDocument(builder);
  } catch (const YAML::Exception& error) {
    diagnostics.add(explain(source, {builder.offset_of(error.mark), error.msg, builder.suspect()}));
  } catch (const PipelineError& error) {
    diagnostics.add(error);
  }
  return builder.root();
}

}  // namespace

TreePtr parse_yaml(std::string name, std::string bytes) {
  if (bytes.size() > limits::file_bytes) {
    fail_in_file(std::move(name),
                 fmt::format("the pipeline is larger than the limit of {} MiB", limits::file_bytes >> 20U));
  }
  const SourceText source = decode(std::move(name), std::exchange(bytes, {}));
  refuse_runaway_brackets(source);
  Diagnostics diagnostics;
  refuse_directives(source, diagnostics);
  TreePtr root = build_tree(source, diagnostics);
  diagnostics.throw_if_any();
  if (!root || (root->kind == Tree::Kind::null && root->text.empty())) {
    fail(source.position(0), "the file is empty", "a pipeline has keys such as `buffers` and `nodes`");
  }
  return root;
}

TreePtr load_yaml(const std::filesystem::path& path) {
  std::string bytes;
  try {
    bytes = read_file(path, limits::file_bytes);
  } catch (const InputError& error) {
    fail_in_file(path.string(), error.message());
  }
  return parse_yaml(path.string(), std::move(bytes));
}

}  // namespace hotgraph::dsl
