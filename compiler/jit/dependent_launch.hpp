#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/jit/nvrtc/nvrtc.hpp"
#include "compiler/jit/settings.hpp"
#include "compiler/jit/toolchain.hpp"

// Programmatic dependent launch (PDL) lets a kernel start before its predecessor has finished. That is safe
// only if the kernel executes `griddepcontrol.wait` before it touches memory. So we insert that instruction
// into each kernel's PTX, and then check the SASS, because ptxas may move loads above it.
namespace hotgraph::jit {

/// Whether the architecture has `griddepcontrol`, and our SASS opcodes were checked against nvdisasm for it.
[[nodiscard]] constexpr bool supports_programmatic_launch(int architecture) {
  return architecture >= 90 && architecture <= 121;
}

/// Assembles `ptx`, which NVRTC produced from `program`, with a `griddepcontrol.wait` at the start of each
/// kernel. Returns the cubin, or nothing where that cannot be done. Uses the disk cache.
[[nodiscard]] std::optional<std::string> assemble_for_programmatic_launch(std::string_view ptx,
                                                                          const Program& program,
                                                                          const Settings& settings,
                                                                          Toolchain& toolchain);

/// Whether the kernel with this SASS reaches an unpredicated `griddepcontrol.wait` through nothing but
/// arithmetic and reads of special registers and constants. An unknown instruction means no.
[[nodiscard]] bool waits_for_grid_dependency_first(std::string_view instructions);

}  // namespace hotgraph::jit
