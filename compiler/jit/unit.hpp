#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "compiler/jit/code.hpp"
#include "compiler/jit/compiled_module.hpp"
#include "compiler/jit/link/symbols.hpp"
#include "runtime/support/position.hpp"

namespace hotgraph::jit {

/// One translation unit, compiled or read from a file.
struct Unit {
  Position position{};
  Code code{};
  std::string ptx{};      ///< What `code` was made from, when that is known and `code` is not PTX itself.
  bool is_relocatable{};  ///< It cannot be loaded without being linked.
  std::vector<Symbol> symbols{};
  /// The requested names that it knows. It may only declare them, leaving the definition to another unit.
  std::map<std::string, KernelSignature> kernels{};
  std::map<std::string, Variable> variables{};
  std::map<std::string, std::string> unusable{};
  /// The user's variables that kernels may write, by symbol, with the layout of each if that is known.
  std::map<std::string, std::shared_ptr<const TypeLayout>> state{};
  bool is_source{};
  std::vector<std::filesystem::path> sources{};
  std::string fingerprint{};
  std::vector<std::string> warnings{};
};

/// The kernels that `symbols` define whose C++ name, or linker's name, is `name`.
[[nodiscard]] std::vector<const Symbol*> kernels_named(const std::vector<Symbol>& symbols,
                                                       const std::string& name);

/// Likewise for a variable. Null when there is none.
[[nodiscard]] const Symbol* variable_named(const std::vector<Symbol>& symbols, const std::string& name);

/// Whether `symbol` is a global variable that neither the compiler nor a toolkit's library made.
[[nodiscard]] bool is_users_variable(const Symbol& symbol);

/// The error for a symbol that `unit` uses and nothing defines.
[[nodiscard]] std::string undefined_symbol_message(const std::string& symbol, const std::string& unit);

}  // namespace hotgraph::jit
