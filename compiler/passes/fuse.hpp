#pragma once

#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/ir/binding.hpp"

namespace hotgraph::passes {

using runtime::OpIndex;

/// The chain of ops that `op` is in: its first op, and the one past its last.
[[nodiscard]] std::pair<OpIndex, OpIndex> chain_of(const ir::Schedule& schedule, OpIndex op);

/// Runs the `fuse` pass again on the chain that `op` is in, after one of its nodes was edited.
void fuse_chain(ir::Plan& plan, OpIndex op, ir::Journal& journal);

/// What the nodes of chained ops were bound to, by op. The device's graph holds a fused kernel or nothing in
/// their place, and keeps the ops, so that fusions can come and go without instantiating it again.
using FusedParts = std::unordered_map<OpIndex, runtime::Op>;

/// Makes `op` a launch that does what the enabled ones among `parts` do, reusing its storage. Returns false
/// when they disagree on an argument, when there are not two of them and they can run by themselves, or
/// unless `fusion_applies`.
[[nodiscard]] bool bind_fusion(const ir::Fusion& fusion, OpIndex first,
                               std::span<const runtime::Op* const> parts, ir::Resources& resources,
                               runtime::Op& op);

/// The op of `running` that does the work of this one: itself, or the first of its fusion.
[[nodiscard]] OpIndex runner_of(const FusedParts& parts, const runtime::OpGraph& running, OpIndex op);

/// Changes the edges so that each op with `joins` set follows the one before it alone, and what came before
/// or after any op of such a chain comes before or after all of it. Any op of a chain can then do the work of
/// its neighbours.
void chain_ops(runtime::OpGraph& ops, const std::vector<bool>& joins);

}  // namespace hotgraph::passes
