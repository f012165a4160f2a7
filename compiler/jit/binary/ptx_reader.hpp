#pragma once

#include <string_view>
#include <vector>

#include "compiler/jit/architecture.hpp"
#include "compiler/jit/link/symbols.hpp"

namespace hotgraph::jit {

struct PtxContents {
  Architecture architecture{};
  std::vector<Symbol> symbols{};
  std::vector<std::size_t> kernel_bodies{};  ///< Where each starts in the text, just past its brace.
};

/// Reads the declarations of a PTX module, and skips its instructions. Throws `InputError` when they are
/// malformed.
[[nodiscard]] PtxContents read_ptx(std::string_view ptx);

}  // namespace hotgraph::jit
