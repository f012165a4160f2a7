#include "dsl/rank_paths.hpp"

#include "dsl/expr/text_template.hpp"

namespace hotgraph::dsl {

FilePath for_rank(FilePath file, Value rank) {
  constexpr std::string_view opening = "{rank";
  std::string path = file.path.string();
  for (std::size_t at = path.find(opening); at != std::string::npos; at = path.find(opening, at + 1)) {
    const std::size_t after = at + opening.size();
    const std::size_t end = path.find('}', after);
    if (end == std::string::npos || (end != after && path[after] != ':')) continue;
    const TextTemplate hole = parse_template(path.substr(at, end + 1 - at), file.position);
    path.replace(at, end + 1 - at, format_hole(hole.parts.front(), rank));
  }
  file.path = path;
  return file;
}

}  // namespace hotgraph::dsl
