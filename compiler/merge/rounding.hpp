#pragma once

#include <string>

#include "runtime/ptx/unit.hpp"

namespace hotgraph::merge {

// A `mul` and an `add` with no rounding modifier may be contracted into one `fma`, at the assembler's choice,
// and it could choose otherwise once they stand in a merged kernel. So the choice is written down first.

struct PinnedRounding {
  std::string ptx{};  ///< No instruction in it can be contracted.
  /// Whether the assembler had a choice. If so, the text is a guess, which holds only if it assembles to the
  /// same machine code as the original.
  bool is_guess{};
};

/// Without `contracts`, as for the interpreter, every product is rounded. Throws `ptx::PtxError`.
[[nodiscard]] PinnedRounding pin_rounding(const ptx::TranslationUnit& unit, bool contracts);

}  // namespace hotgraph::merge
