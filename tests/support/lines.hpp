#pragma once

#include <sstream>
#include <string>
#include <vector>

namespace hotgraph::test {

[[nodiscard]] inline std::vector<std::string> split_lines(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream{text};
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

}  // namespace hotgraph::test
