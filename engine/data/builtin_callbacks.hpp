#pragma once

#include <functional>
#include <map>
#include <string>

#include "compiler/nodes/support/catalog.hpp"

namespace hotgraph::data {

/// `print`, `save` and `load`. Lines go to `on_print`, or without it to stdout.
[[nodiscard]] std::map<std::string, nodes::Callable> builtin_callbacks(
    std::function<void(const std::string&)> on_print, bool on_print_takes_locks);

}  // namespace hotgraph::data
