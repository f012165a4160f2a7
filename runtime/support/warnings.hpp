#pragma once

#include <string>

#include "hotgraph/error.hpp"

namespace hotgraph {

/// Passes `message` to `handler`, or prints it on stderr when there is none or the handler throws.
void warn(const WarningHandler& handler, const std::string& message) noexcept;

}  // namespace hotgraph
