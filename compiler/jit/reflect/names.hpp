#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotgraph::jit {

/// A user's name for a kernel or a variable: `k`, `ns::blur<float, 3>`, `(void (*)(int*))k`, or the same
/// with `static_cast`.
struct Name {
  std::string id{};                  ///< `ns::blur<float, 3>`.
  std::vector<std::string> parts{};  ///< `ns`, `blur`.
  std::string cast{};                ///< The type that picks an overload, if any.
};

/// Nothing for any other text, so what it accepts is safe to put into generated code.
[[nodiscard]] std::optional<Name> parse_name(std::string_view text);

/// A linker's name as C++, or itself when it is not mangled.
[[nodiscard]] std::string demangle(const std::string& symbol);

/// A symbol as its author would write it.
struct ReadableName {
  std::string id{};          ///< `ns::blur<float, 3>`; no return type, and no anonymous namespace.
  std::string parameters{};  ///< `(float*, int)`; empty unless it is a mangled function.
};

[[nodiscard]] ReadableName readable_name(const std::string& symbol);

/// `const float*` for the demangler's `float const*`.
[[nodiscard]] std::string spell_type(std::string_view type);

/// Whether two names differ in spacing, or by a leading `::`, at most.
[[nodiscard]] bool is_same_name(std::string_view a, std::string_view b);

/// The `a` and `b<c, d>` of `list<a, b<c, d> >`.
[[nodiscard]] std::vector<std::string_view> template_arguments(std::string_view type);

}  // namespace hotgraph::jit
