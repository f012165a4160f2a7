#pragma once

#include "compiler/effects/code.hpp"

namespace hotgraph::effects {

/// What a kernel's threads do together, and whether all of them take part.
struct Cooperation {
  bool has_barrier{};
  bool has_warp_operation{};
  bool has_loop{};
  /// Whether some threads of a block may pass by a barrier, or some of a warp a warp operation, as they do by
  /// returning early. It assumes that `blockDim.x` is a multiple of 32 if the kernel has warp operations.
  bool may_skip{};
};

/// Follows which values differ between threads, and which instructions stand under a branch on one. It does
/// not look into calls, and takes no indirect branch.
[[nodiscard]] Cooperation analyse_cooperation(const Function& kernel);

[[nodiscard]] bool is_block_barrier(const Instruction& instruction);
[[nodiscard]] bool is_warp_operation(const Instruction& instruction);

}  // namespace hotgraph::effects
