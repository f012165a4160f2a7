#pragma once

#include <cstdint>
#include <vector>

#include "compiler/effects/effects.hpp"
#include "compiler/nodes/support/geometry.hpp"

namespace hotgraph::nodes {

/// Whether the certain stores of `use` fill the first `bytes` behind its pointer, when the kernel is launched
/// as `work` says with the values as they are. Adds the cells that the answer depends on to `cells`. Throws
/// `PipelineError`.
[[nodiscard]] bool stores_cover(const ir::ValueGraph& values, const KernelLaunch& work,
                                const effects::PointerUse& use, std::int64_t bytes,
                                std::vector<ir::CellId>& cells);

}  // namespace hotgraph::nodes
