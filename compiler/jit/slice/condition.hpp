#pragma once

#include <optional>
#include <string_view>

#include "compiler/jit/slice/tokens.hpp"

namespace hotgraph::jit::slice {

/// The value of an `#if` whose macros and `defined` have been replaced. Any identifier but `true` is 0.
/// Nothing when it is malformed, or when its value depends on a token spelled `unknown`.
[[nodiscard]] std::optional<bool> evaluate_condition(TokenSpan tokens, std::string_view unknown);

}  // namespace hotgraph::jit::slice
