#pragma once

#include <optional>

#include "hotgraph/types.hpp"

namespace hotgraph::jit {

/// What a kernel's code fixes about its launches.
struct RequiredShape {
  std::optional<Dim3> block{};  ///< `.reqntid`, from `__block_size__`.
  Dim3 cluster{};               ///< `.reqnctapercluster`, from that or from `__cluster_dims__`.
  bool grid_counts_clusters{};  ///< `.blocksareclusters`: the driver takes the grid in clusters.
};

}  // namespace hotgraph::jit
