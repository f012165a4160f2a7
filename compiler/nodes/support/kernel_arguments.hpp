#pragma once

#include "compiler/nodes/kernel.hpp"

namespace hotgraph::nodes {

/// Matches a node's `args` to the kernel's parameters, and adds a slot to `work` for each number and pointer.
/// Throws a `PipelineError` with every argument that does not suit.
void lower_arguments(NodeBuilder& builder, const KernelNode& launch, const jit::KernelSignature& signature,
                     KernelLaunch& work);

}  // namespace hotgraph::nodes
