#pragma once

#include <cstdint>
#include <string>

namespace hotgraph::jit {

/// The device code of one unit, before linking.
struct Code {
  enum class Format : std::uint8_t { ptx, cubin, lto_ir };

  Format format{};
  std::string name{};  ///< Where it came from, for messages.
  std::string bytes{};
};

}  // namespace hotgraph::jit
