#pragma once

#include <optional>

#include "compiler/nodes/kernel.hpp"

// A `kernel` node whose kernel only its own library can launch, such as Triton's. The launch is recorded as a
// capture function's work is, so the library sees every new argument, and picks code that is right for it.

namespace hotgraph::nodes {

/// Throws `PipelineError`.
void lower_launched_kernel(NodeBuilder& builder, const KernelNode& node, const Launcher& launcher);

/// The block of a node that was lowered so and has no `block` key. Nothing for any other node.
[[nodiscard]] std::optional<Dim3> launcher_block(const ir::Node& node);

}  // namespace hotgraph::nodes
