#pragma once

#include <vector>

#include "compiler/jit/compiled_module.hpp"
#include "compiler/jit/unit.hpp"

namespace hotgraph::jit {

/// Joins what the units know into all of a `CompiledModule` but its images. Throws `PipelineError` when a
/// requested variable is static in several units, since a value would reach only one of them.
[[nodiscard]] CompiledModule summarize(const std::vector<Unit>& units);

}  // namespace hotgraph::jit
