#pragma once

#include <cstdint>
#include <string>

namespace hotgraph {

enum class Linker : std::uint8_t {
  automatic,  ///< nvJitLink. Falls back to cuLink, with a warning, if that is missing or too old.
  nvjitlink,
  culink,
};

/// One line of `hotgraph doctor`: a component that hotgraph looked for.
struct Finding {
  std::string subject{};  ///< Such as `driver`, `gpu 0`, `nvrtc`, `linker`, `headers` or `cache`.
  bool ok{};
  bool required{};  ///< Whether nothing can run without it.
  std::string detail{};
  std::string remedy{};  ///< How to get what is missing.
};

}  // namespace hotgraph
