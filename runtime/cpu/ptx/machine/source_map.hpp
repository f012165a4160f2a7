#pragma once

#include <span>
#include <string>

#include "runtime/ptx/unit.hpp"
#include "runtime/support/demangle.hpp"

namespace hotgraph::ptx {

struct Site {
  const TranslationUnit* unit{};
  const Statement* statement{};
};

/// `FILE:LINE` of the innermost code that the user wrote, given a statement and then the calls that led
/// to it. Without line information it is the line of the PTX.
[[nodiscard]] std::string users_line(std::span<const Site> stack);

}  // namespace hotgraph::ptx
