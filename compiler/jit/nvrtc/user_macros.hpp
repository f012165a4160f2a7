#pragma once

#include <string>
#include <string_view>

#include "compiler/jit/nvrtc/includes.hpp"
#include "compiler/jit/nvrtc/nvrtc.hpp"

namespace hotgraph::jit {

/// NVRTC applies `-D` to its own built-in header too, where a name like `T` or `x` breaks hundreds of
/// declarations, as it does in the toolkit's headers. This rewrites the program so that only the user's code
/// sees those macros. One that a header tests with `#if`, such as `NDEBUG`, stays visible to it.
void confine_user_macros(Program& program, const Includes& includes);

/// The `#define` line for what follows `-D`.
[[nodiscard]] std::string macro_directive(std::string_view macro);

}  // namespace hotgraph::jit
