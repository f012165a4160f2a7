#pragma once

#include <string>
#include <string_view>

#include "runtime/support/position.hpp"

namespace hotgraph {

/// Text pasted from a web page or a chat can hold characters that look like a space, like nothing or like
/// the dash of a list, and that a parser takes for letters. Names one that may explain an error at `where`,
/// or that the error's `wording` quotes. Empty when there is none.
[[nodiscard]] std::string lookalike_hint(const Position& where, std::string_view wording);

}  // namespace hotgraph
