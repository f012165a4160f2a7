#pragma once

#include <map>
#include <string>

#include "compiler/nodes/support/catalog.hpp"
#include "hotgraph/engine.hpp"

namespace hotgraph::data {

/// `print`, `save` and `load`.
[[nodiscard]] std::map<std::string, nodes::Callable> builtin_callbacks(const EngineOptions& options);

}  // namespace hotgraph::data
