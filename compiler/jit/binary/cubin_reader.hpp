#pragma once

#include <string_view>
#include <vector>

#include "compiler/jit/architecture.hpp"
#include "compiler/jit/link/symbols.hpp"

namespace hotgraph::jit {

struct CubinContents {
  Architecture architecture{};
  bool is_relocatable{};  ///< Compiled with `-rdc`: it must be linked before it can be loaded.
  std::vector<Symbol> symbols{};
};

/// Throws `InputError` for anything but a well-formed cubin.
[[nodiscard]] CubinContents read_cubin(std::string_view cubin);

}  // namespace hotgraph::jit
