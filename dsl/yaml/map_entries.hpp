#pragma once

#include <vector>

#include "dsl/yaml/tree.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::dsl {

/// Makes the keys of a map distinct: reports those written twice, and replaces `<<` with the entries that it
/// brings in and the map does not have.
void resolve_keys(std::vector<Tree::Entry>& entries, Diagnostics& diagnostics);

}  // namespace hotgraph::dsl
