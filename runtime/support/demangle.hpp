#pragma once

#include <string>
#include <string_view>

namespace hotgraph {

/// A mangled name as C++. Any other name is returned as it is.
[[nodiscard]] std::string demangle(std::string_view symbol);

/// A symbol as its author would write it.
struct ReadableName {
  std::string id{};          ///< `ns::blur<float, 3>`; no return type, and no anonymous namespace.
  std::string parameters{};  ///< `(float*, int)`; empty unless it is a mangled function.
};

[[nodiscard]] ReadableName readable_name(std::string_view symbol);

/// A variable's C++ name, without the `_INTERNAL_...` namespace that NVRTC gives to a `static` one. That
/// prefix changes with the source, so this is the name by which two compilations of it can be matched.
[[nodiscard]] std::string variable_name(std::string_view symbol);

}  // namespace hotgraph
