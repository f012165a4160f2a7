#pragma once

#include "compiler/jit/kernel_compiler.hpp"
#include "compiler/jit/unit.hpp"

namespace hotgraph::jit {

/// Whether the unit is a `.ptx`, `.cubin` or `.fatbin` file.
[[nodiscard]] bool is_precompiled(const UnitRequest& request);

/// Reads a precompiled unit. Throws `PipelineError` when it is damaged or does not suit the target.
[[nodiscard]] Unit read_precompiled_unit(const ModuleRequest& module, const UnitRequest& request,
                                         const Target& target);

}  // namespace hotgraph::jit
