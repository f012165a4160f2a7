#pragma once

#include <vector>

#include "compiler/jit/kernel_compiler.hpp"
#include "compiler/jit/settings.hpp"
#include "compiler/jit/toolchain.hpp"
#include "compiler/jit/unit.hpp"

namespace hotgraph::jit {

/// Settles whether a module gets link-time optimisation. That decides what NVRTC must make, so it comes
/// before compiling.
void plan_link(const ModuleRequest& module, const Target& target, Toolchain& toolchain, Settings& settings);

/// The images for `Backend::load`, linked where the target needs it, through the cache. The units must have
/// passed `check_symbols`. Throws `PipelineError` with the linker's log.
[[nodiscard]] std::vector<runtime::Image> make_images(const ModuleRequest& module, std::vector<Unit> units,
                                                      const Settings& settings, const Target& target,
                                                      Toolchain& toolchain);

}  // namespace hotgraph::jit
