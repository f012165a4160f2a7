#pragma once

#include <cstdint>
#include <string>

namespace hotgraph {

enum class Linker : std::uint8_t {
  automatic,  ///< nvJitLink, or with a warning cuLink when nvJitLink is missing or too old.
  nvjitlink,
  culink,
};

/// One line of `doctor`: a part of the machine that hotgraph looks for.
struct Finding {
  std::string subject{};  ///< `driver`, `gpu 0`, `nvrtc`, `linker`, `headers` or `cache`.
  bool ok{};
  bool required{};  ///< Whether nothing can run without it.
  std::string detail{};
  std::string remedy{};  ///< How to get what is missing.
};

}  // namespace hotgraph
