#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hotgraph::jit {

struct Unit;

/// Data that a module defines: a variable, a constant table or a string literal.
struct Global {
  std::string symbol{};
  std::string name{};  ///< The same in every compilation. A literal is named after its contents.
  std::uint32_t size{};
  bool is_state{};  ///< A `__device__` or `__managed__` variable of the user's, which kernels may write.

  // The rest is for state alone.
  std::string declaration{};               ///< Equal for two variables when their type and initialiser are.
  std::vector<std::uint32_t> pointers{};   ///< The offsets of its pointers.
  bool is_untyped{};                       ///< Then any of its aligned 64-bit words may be a pointer.
  std::vector<std::uint32_t> addresses{};  ///< The offsets at which its initialiser has an address.
};

/// What it takes to carry the variables of a module over to its next compilation.
struct Globals {
  std::vector<Global> all{};
  bool may_point_to_code{};
};

[[nodiscard]] Globals describe_globals(const std::vector<Unit>& units);

/// A variable's name without what the compiler adds to make it unique, which changes with the source.
[[nodiscard]] std::string lasting_name(const std::string& symbol);

}  // namespace hotgraph::jit
