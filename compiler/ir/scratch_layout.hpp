#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "compiler/ir/formula.hpp"
#include "hotgraph/types.hpp"
#include "runtime/api/ops.hpp"

namespace hotgraph::ir {

/// Where a plan's scratch buffers lie, and how they get their zeros. Unlike the rest of the plan, it holds
/// only for the values as they are: an update that changes a cell marked `in_scratch_layout` works it out
/// again.
struct ScratchLayout {
  /// One allocation. Its buffers take turns at it, and all start at its first byte.
  struct Slot {
    MemoryKind kind{};
    std::size_t bytes{};
  };
  struct Place {
    std::uint32_t slot = none;  ///< `none` for a buffer that is never stored.
    std::size_t bytes{};
    /// A kernel may have stored its address, even in an earlier launch, so it must stay where it is.
    bool is_exposed{};
    /// The part that a launch may read before writing it.
    std::size_t zeros_offset{};
    std::size_t zeros_bytes{};
  };

  std::vector<Slot> slots{};
  std::map<BufferId, Place> places{};
  /// Each buffer that has a slot and needs zeros is in one of these: it is cleared by one of the
  /// `Node::clear_ops`, or where none suits, outside the graph before each launch.
  std::map<runtime::OpIndex, BufferId> cleared_by_op{};
  std::vector<BufferId> cleared_before_launch{};

  [[nodiscard]] std::size_t bytes() const {
    std::size_t total = 0;
    for (const Slot& slot : slots) total += slot.bytes;
    return total;
  }
};

}  // namespace hotgraph::ir
