#pragma once

#include "compiler/jit/compiled_module.hpp"
#include "compiler/lower/node_builder.hpp"

namespace hotgraph::lower {

/// Matches a node's `args` to the kernel's parameters, and adds a slot to `work` for each number and pointer.
/// Throws a `PipelineError` with every argument that does not suit.
void lower_arguments(NodeBuilder& builder, const dsl::KernelNode& launch,
                     const jit::KernelSignature& signature, plan::KernelWork& work);

}  // namespace hotgraph::lower
