#pragma once

#include <vector>

#include "compiler/ir/plan.hpp"
#include "compiler/jit/compiled_module.hpp"
#include "runtime/api/device.hpp"

namespace hotgraph::nodes {

struct PointerSlot {
  std::uint32_t operand{};
  std::uint32_t offset{};
  std::uint32_t alignment{1};
  std::uint32_t least_bytes{};
  std::string role{};
};

/// The lowered fields of a kernel node.
struct KernelLaunch {
  ir::KernelId kernel{};
  bool counts_threads{};
  std::vector<ir::Formula> extent{};
  std::vector<ir::Formula> block{};
  std::vector<ir::Formula> cluster{};
  std::optional<ir::Formula> shared{};
  std::optional<ir::Formula> cooperative{};
  std::optional<ir::Formula> priority{};
  jit::RequiredShape required{};
  std::uint32_t argument_bytes{};
  std::vector<ir::ScalarSlot> scalars{};
  std::vector<PointerSlot> pointers{};
};

struct Geometry {
  Dim3 grid;  ///< May have no blocks.
  Dim3 block;
};

// These throw `PipelineError` for a value beyond the device's limits.

/// The launch's cluster attribute: 1 x 1 x 1 when it needs none.
[[nodiscard]] Dim3 evaluate_cluster(const ir::ValueGraph& values, const KernelLaunch& work);
/// Fills in the default block, and rounds `threads` up to whole blocks and clusters.
[[nodiscard]] Geometry evaluate_geometry(const ir::ValueGraph& values, const KernelLaunch& work, Dim3 cluster,
                                         const runtime::DeviceLimits& limits);
/// The driver counts the grid of a kernel with `__block_size__` in clusters.
[[nodiscard]] Dim3 grid_for_driver(const KernelLaunch& work, Dim3 blocks);

}  // namespace hotgraph::nodes
