#pragma once

#include <span>
#include <vector>

#include "compiler/effects/effects.hpp"
#include "compiler/effects/indices.hpp"
#include "compiler/effects/provenance.hpp"

namespace hotgraph::effects {

/// Finds `PointerUse::certain_stores` for the pointer at `where`. Expects every access through it to be
/// indexed.
[[nodiscard]] std::vector<IndexedAccess> find_certain_stores(const Function& kernel, const Indices& indices,
                                                             std::span<const TracedAccess> accesses,
                                                             ParameterRange where);

}  // namespace hotgraph::effects
