#pragma once

#include <string_view>

#include "runtime/cpu/ptx/machine/code.hpp"

namespace hotgraph::ptx {

/// The handler for a function that the driver supplies on a GPU. Its instruction's `immediate` is the index
/// of the call. Throws `PtxError` for any other name, and for the wrong arguments.
[[nodiscard]] Handler runtime_call(std::string_view name, const Signature& signature);

}  // namespace hotgraph::ptx
