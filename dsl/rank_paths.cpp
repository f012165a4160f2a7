#include "dsl/rank_paths.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dsl/expr/text_template.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::dsl {
namespace {

/// Fills in each `{NAME}` or `{NAME:FORMAT}`, where `opening` is `{NAME`.
std::string fill_holes(std::string text, std::string_view opening, Value value, const Position& position) {
  for (std::size_t at = text.find(opening); at != std::string::npos; at = text.find(opening, at + 1)) {
    const std::size_t after = at + opening.size();
    const std::size_t end = text.find('}', after);
    if (end == std::string::npos || (end != after && text[after] != ':')) continue;
    const TextTemplate hole = parse_template(text.substr(at, end + 1 - at), position);
    text.replace(at, end + 1 - at, format_hole(hole.parts.front(), value));
  }
  return text;
}

}  // namespace

FilePath for_rank(FilePath file, Value rank) {
  const std::string whole = file.path.string();
  const auto written = std::ranges::mismatch(whole, file.folder.native()).in1;
  file.path =
      std::string{whole.begin(), written} + fill_holes({written, whole.end()}, "{rank", rank, file.position);
  return file;
}

std::vector<std::string> tensor_names(const FilePath& file, Value rank, std::int64_t count) {
  constexpr std::int64_t most_stacked = 65'536;
  if (file.tensor.text.empty()) return {};
  const std::string name = fill_holes(file.tensor.text, "{rank", rank, file.tensor.position);
  if (!file.stack) return {name};
  if (count < 1 || count > most_stacked)
    fail(file.stack->position, fmt::format("`stack` is {}, and must be 1 to {}", count, most_stacked));
  std::vector<std::string> names(static_cast<std::size_t>(count));
  for (std::size_t k = 0; k < names.size(); ++k) names[k] = fill_holes(name, "{k", k, file.tensor.position);
  return names;
}

}  // namespace hotgraph::dsl
