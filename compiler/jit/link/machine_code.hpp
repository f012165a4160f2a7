#pragma once

#include <string_view>

namespace hotgraph::jit {

/// Whether the architecture has `griddepcontrol`, and opcodes that were compared with nvdisasm's listing.
[[nodiscard]] constexpr bool knows_machine_code(int architecture) {
  return architecture >= 90 && architecture <= 121;
}

/// Whether every thread of the kernel with these instructions comes to a `griddepcontrol.wait` through
/// nothing but arithmetic and reads of special registers and constants. An unknown instruction means no.
[[nodiscard]] bool waits_before_any_access(std::string_view instructions);

}  // namespace hotgraph::jit
