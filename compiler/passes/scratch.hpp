#pragma once

#include "compiler/ir/plan.hpp"
#include "compiler/passes/compilation.hpp"

namespace hotgraph::passes {

/// Sets `Node::clear_ops` for a new graph, before it is scheduled: one for each scratch buffer that needs
/// zeros even with all nodes enabled, in front of its first use.
void choose_clear_ops(Compilation& compilation);

/// The `place-scratch` pass for a live plan whose values or leaves have changed. It adds no edge. Unless a
/// scratch buffer `is_resized`, the slots stay, and so does each buffer that still can.
[[nodiscard]] ir::ScratchLayout place_scratch_again(ir::Plan& plan, bool optimize, bool is_resized);

}  // namespace hotgraph::passes
