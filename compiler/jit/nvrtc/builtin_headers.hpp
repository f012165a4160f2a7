#pragma once

#include <map>
#include <string>

namespace hotgraph::jit {

/// The everyday C headers, by name, as far as device code can use them. NVRTC ships none, and the host's
/// do not compile for a GPU.
[[nodiscard]] const std::map<std::string, std::string>& builtin_headers();

}  // namespace hotgraph::jit
