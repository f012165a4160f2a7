#pragma once

#include <algorithm>
#include <vector>

namespace hotgraph {

/// Sorts, and keeps one of each value.
template <class T>
void sort_unique(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace hotgraph
