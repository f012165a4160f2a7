#pragma once

#include <array>
#include <vector>

#include "compiler/codegen/prologue.hpp"
#include "compiler/ir/plan.hpp"
#include "compiler/jit/compiled_module.hpp"
#include "compiler/nodes/support/descriptor_forms.hpp"
#include "runtime/api/device.hpp"

namespace hotgraph::nodes {

struct PointerSlot {
  std::uint32_t operand{};
  std::uint32_t offset{};
  std::uint32_t alignment{1};
  std::uint32_t least_bytes{};
  std::string role{};
};

/// `{pointers: [...]}`: the argument is the address of a table in the node's scratch memory.
struct TableSlot {
  std::uint32_t offset{};
  std::vector<PointerSlot> entries{};  ///< With offsets into the table. A null has none.
  std::uint32_t bytes{};
};

/// An argument that the node leaves out, with the kernel's default.
struct DefaultSlot {
  std::uint32_t offset{};
  std::vector<std::byte> bytes{};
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
  std::vector<TableSlot> tables{};
  std::vector<DescriptorSlot> descriptors{};
  std::vector<DefaultSlot> defaults{};
  /// The scalars that read elements, and whether each axis of `extent` does. A launch with any is *deferred*.
  std::vector<ir::ScalarSlot> deferred_scalars{};
  std::array<bool, 3> is_deferred_axis{};

  [[nodiscard]] bool has_deferred_grid() const { return is_deferred_axis != std::array<bool, 3>{}; }
  [[nodiscard]] bool is_deferred() const { return has_deferred_grid() || !deferred_scalars.empty(); }
};

struct Geometry {
  Dim3 grid;  ///< May have no blocks.
  Dim3 block;
};

// These throw `PipelineError` for a value beyond the device's limits.

/// The launch's cluster attribute: 1 x 1 x 1 when it needs none.
[[nodiscard]] Dim3 evaluate_cluster(const ir::ValueGraph& values, const KernelLaunch& work);
/// Fills in the default block, and rounds `threads` up to whole blocks and clusters. A deferred axis gets one
/// block.
[[nodiscard]] Geometry evaluate_geometry(const ir::ValueGraph& values, const KernelLaunch& work, Dim3 cluster,
                                         const runtime::DeviceLimits& limits);
/// The same rules for a deferred axis, for the device to apply.
[[nodiscard]] codegen::AxisRule axis_rule(const KernelLaunch& work, const runtime::KernelOp& launch,
                                          std::size_t axis, const runtime::DeviceLimits& limits);
[[nodiscard]] std::uint32_t evaluate_shared(const ir::ValueGraph& values, const KernelLaunch& work,
                                            const runtime::DeviceLimits& limits);
/// The driver counts the grid of a kernel with `__block_size__` in clusters.
[[nodiscard]] Dim3 grid_for_driver(const KernelLaunch& work, Dim3 blocks);

}  // namespace hotgraph::nodes
