#pragma once

#include "compiler/jit/compiled_unit.hpp"
#include "compiler/jit/kernel_compiler.hpp"
#include "compiler/jit/settings.hpp"
#include "compiler/jit/toolchain.hpp"

namespace hotgraph::jit {

/// Compiles one unit of CUDA C++, which must be an element of `module.units`, or takes it from the cache.
/// Adds one to either count. Throws `PipelineError` with the compiler's errors.
[[nodiscard]] CompiledUnit compile_source_unit(const ModuleRequest& module, const UnitRequest& request,
                                               const Settings& settings, const Target& target,
                                               Toolchain& toolchain, CompileCounts& counts);

}  // namespace hotgraph::jit
