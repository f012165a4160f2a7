#include "dsl/yaml/parse.hpp"

#include <fmt/core.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <sstream>
#include <utility>

#include "dsl/limits.hpp"
#include "dsl/yaml/decode.hpp"
#include "dsl/yaml/parser_input.hpp"
#include "dsl/yaml/syntax_errors.hpp"
#include "dsl/yaml/tree_builder.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::dsl {
namespace {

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
