#pragma once

#include <vector>

#include "compiler/jit/cache/disk_cache.hpp"
#include "compiler/jit/unit.hpp"

namespace hotgraph::jit {

/// Gives each of the module's kernels the effects that the PTX of its units shows, through the cache.
void add_effects(CompiledModule& module, const std::vector<Unit>& units, DiskCache& cache);

}  // namespace hotgraph::jit
