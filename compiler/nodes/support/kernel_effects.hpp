#pragma once

#include "compiler/nodes/kernel.hpp"

namespace hotgraph::nodes {

/// Widens what a kernel node declares to all that its code may do, and adds its `reads` and `writes`. The
/// node's operands so far are its arguments. `effects` is null for machine code. Returns what
/// `add_content_swaps` does.
[[nodiscard]] ir::KernelId add_kernel_effects(NodeBuilder& builder, const KernelNode& launch,
                                              const KernelLaunch& work, const effects::Effects* effects);

}  // namespace hotgraph::nodes
