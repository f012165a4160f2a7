#pragma once

#include "compiler/jit/compiled_unit.hpp"
#include "compiler/jit/settings.hpp"
#include "compiler/jit/toolchain.hpp"

namespace hotgraph::jit {

/// Whether the unit is a `.ll` or `.bc` file.
[[nodiscard]] bool is_nvvm_ir(const UnitRequest& request);

/// Links all such files of a module with each other and with libdevice, and compiles them to one unit of PTX,
/// or takes that from the cache. Adds one to either count. Throws `PipelineError` with libnvvm's errors, or
/// when it is not installed.
[[nodiscard]] CompiledUnit compile_nvvm_units(const ModuleRequest& module, const Settings& settings,
                                              const Target& target, Toolchain& toolchain,
                                              CompileCounts& counts);

}  // namespace hotgraph::jit
