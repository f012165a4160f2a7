#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/demangle.hpp"

namespace hotgraph::jit {

/// A user's name for a kernel or a variable: `k`, `ns::blur<float, 3>`, `(void (*)(int*))k`, or the same
/// with `static_cast`.
struct Name {
  std::string id{};                  ///< `ns::blur<float, 3>`.
  std::vector<std::string> parts{};  ///< `ns`, `blur`.
  std::string cast{};                ///< The type that picks an overload, if any.
};

/// Returns nothing for any other text, so a name that it accepts is safe to paste into generated code.
[[nodiscard]] std::optional<Name> parse_name(std::string_view text);

/// `const float*` for the demangler's `float const*`.
[[nodiscard]] std::string spell_type(std::string_view type);

/// Whether two names differ in spacing, or by a leading `::`, at most.
[[nodiscard]] bool is_same_name(std::string_view a, std::string_view b);

/// The `a` and `b<c, d>` of `list<a, b<c, d> >`.
[[nodiscard]] std::vector<std::string_view> template_arguments(std::string_view type);

}  // namespace hotgraph::jit
