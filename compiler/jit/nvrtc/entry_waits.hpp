#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/jit/nvrtc/nvrtc.hpp"
#include "compiler/jit/settings.hpp"
#include "compiler/jit/toolchain.hpp"

namespace hotgraph::jit {

/// Assembles `ptx`, which NVRTC made of `program`, again with a `griddepcontrol.wait` at the start of each
/// kernel, through the cache. Returns the cubin, or nothing where that cannot be done. The assembler may move
/// instructions above a wait, so only `waits_before_any_access` tells which kernels may start early.
[[nodiscard]] std::optional<std::string> assemble_with_waits(std::string_view ptx, const Program& program,
                                                             const Settings& settings, Toolchain& toolchain);

}  // namespace hotgraph::jit
