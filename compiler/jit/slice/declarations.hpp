#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "compiler/jit/slice/tokens.hpp"

namespace hotgraph::jit::slice {

inline constexpr std::size_t no_token = static_cast<std::size_t>(-1);

/// A declaration in a namespace or a class. All positions are indices of tokens.
struct Declaration {
  enum class Kind : std::uint8_t {
    type,  ///< A class, an enum, an alias of any kind, or a concept.
    function,
    constant,       ///< A `const` or `constexpr` variable with its initializer.
    variable,       ///< Any other with static storage.
    instantiation,  ///< `template void f<int>(int);`
    directive,      ///< `using namespace`
    assertion,
    other,  ///< A data member, or something that is not understood.
  };

  Kind kind = Kind::other;
  std::size_t begin{};
  std::size_t end{};
  std::size_t specifiers{};     ///< Just after its `template <...>`, its `extern "C"` and its attributes.
  std::size_t name = no_token;  ///< The first that it declares; for an operator, the keyword.
  std::size_t body =
      no_token;  ///< The `{` of a class or function, or the `:` of a constructor's initializers.
  std::size_t body_end = no_token;  ///< Just after the `}`.
  std::size_t parent = no_token;    ///< The index of its class among the declarations.
  std::vector<std::string_view> names{};
  std::string_view qualifier{};  ///< The `B` of `A::B::f`.
  std::string_view outermost{};  ///< The namespace that it stands in, or else the `A` of `A::B::f`.
  bool is_device{};              ///< `__device__`, `__global__`, `__constant__` and so on.
  bool is_constexpr{};
  bool is_specialization{};
  bool is_class{};
};

/// Splits preprocessed C++ into declarations, without knowing which names are types. Members follow their
/// class. The braces of namespaces belong to none. Throws `Refusal` when brackets do not match.
[[nodiscard]] std::vector<Declaration> find_declarations(const TokenList& tokens);

}  // namespace hotgraph::jit::slice
