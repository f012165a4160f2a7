#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotgraph::jit {

/// Words, string literals, the `<name>` of an include, `##`, and single marks. Comments are gone.
using Tokens = std::vector<std::string>;

/// C++ text as the preprocessor first sees it: no macro is expanded, and no condition is tested.
struct LexedSource {
  std::vector<Tokens> directives;  ///< Each without its `#`. A macro's own `(` is spelled `#(`.
  Tokens code;
};

/// Accepts any text.
[[nodiscard]] LexedSource lex(std::string_view source);

}  // namespace hotgraph::jit
