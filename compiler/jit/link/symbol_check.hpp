#pragma once

#include <vector>

#include "compiler/jit/unit.hpp"

namespace hotgraph::jit {

/// Throws a `PipelineError` that names every symbol that the units of one module use and do not define, or
/// define twice. nvJitLink lets duplicates through, or crashes on them.
void check_symbols(const std::vector<Unit>& units);

}  // namespace hotgraph::jit
