#pragma once

#include "runtime/ptx/lexer.hpp"
#include "runtime/ptx/unit.hpp"

namespace hotgraph::ptx {

[[nodiscard]] bool at_declaration(Lexer& lexer);

/// Reads `.global .align 4 .b8`: what the variables of one declaration share. `bytes` is one element's.
[[nodiscard]] Declaration parse_specifiers(Lexer& lexer);

/// Reads `table[16] = {1, 2}`: one variable's name, extents and initial value.
[[nodiscard]] Declaration parse_declarator(Lexer& lexer, Declaration specifiers,
                                           bool skips_initial_value = false);

}  // namespace hotgraph::ptx
