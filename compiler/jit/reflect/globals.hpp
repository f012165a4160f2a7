#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace hotgraph::jit {

struct CompiledUnit;
struct Variable;

/// Data that a module defines: a variable, a constant table or a string literal.
struct Global {
  std::string symbol{};
  std::string name{};  ///< The same in every compilation. A literal is named after its contents.
  std::uint32_t size{};
  bool is_literal{};
  bool is_state{};  ///< A `__device__` or `__managed__` variable of the user's, which kernels may write.

  // The rest is filled in only for those, and for the variables that were requested.
  std::string declaration{};               ///< A hash of its type and initialiser.
  std::vector<std::uint32_t> pointers{};   ///< The offsets of its pointers.
  bool is_untyped{};                       ///< Then any of its aligned 64-bit words may be a pointer.
  std::vector<std::uint32_t> addresses{};  ///< The offsets at which its initialiser has an address.
};

/// What is needed to copy a module's variables into its next compilation, after a live edit.
struct Globals {
  std::vector<Global> all{};
  bool may_point_to_code{};

  /// Whether the loaded module can be asked for it: the local symbols of two units may be the same.
  [[nodiscard]] bool has_own_symbol(const Global& global) const;
  /// What stands for one of these in the next compilation, with its name and size. Null if nothing surely
  /// does.
  [[nodiscard]] const Global* counterpart(const Global& was, const Globals& next) const;
};

[[nodiscard]] Globals describe_globals(const std::vector<CompiledUnit>& units,
                                       const std::map<std::string, Variable>& requested);

}  // namespace hotgraph::jit
