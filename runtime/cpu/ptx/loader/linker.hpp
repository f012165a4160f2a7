#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "runtime/cpu/ptx/machine/code.hpp"

namespace hotgraph::ptx {

/// A function with a body, or a global, constant or shared variable.
struct Symbol {
  std::string_view name{};
  Linkage linkage{};
  const TranslationUnit* unit{};
  const Routine* routine{};       ///< Null for a variable.
  const Declaration* variable{};  ///< Null for a function.
  std::uint64_t address{};
  std::size_t index{};  ///< Of a function, in `Linker::functions`.

  /// Of a variable.
  [[nodiscard]] Region region() const;
};

/// Joins the symbols of several units, and gives the variables their memory and initial values.
class Linker {
 public:
  /// Throws `InputError` for a symbol that is defined twice, or that an initial value needs and nothing
  /// defines.
  explicit Linker(std::vector<std::unique_ptr<const TranslationUnit>> units);

  /// What `name` means inside `unit`, or null when nothing defines it.
  [[nodiscard]] const Symbol* find(const TranslationUnit& unit, std::string_view name) const;
  /// An exported symbol, else the first internal one, else null.
  [[nodiscard]] const Symbol* find(std::string_view name) const;
  /// For a variable that is declared inside a function.
  [[nodiscard]] const Symbol& symbol_of(const Declaration& variable) const { return *nested_.at(&variable); }

  [[nodiscard]] const std::vector<const Symbol*>& functions() const { return functions_; }
  /// The functions that a pointer may lead to.
  [[nodiscard]] std::vector<const Symbol*> address_taken_functions() const;
  /// Global and constant variables, by address.
  [[nodiscard]] const std::vector<Region>& variables() const { return variables_; }

 private:
  using Names = std::map<std::string_view, Symbol*>;

  void collect(const TranslationUnit& unit);
  void define(const Symbol& definition);
  void place_functions_and_shared_variables();
  void place_global_variables();
  void initialise(const Symbol& symbol) const;

  std::vector<std::unique_ptr<const TranslationUnit>> units_;
  std::deque<Symbol> symbols_;
  Names exported_;
  std::map<const TranslationUnit*, Names> internal_;
  std::map<const Declaration*, const Symbol*> nested_;
  std::vector<const Symbol*> functions_;
  std::unique_ptr<void, void (*)(void*)> memory_;
  std::vector<Region> variables_;
};

}  // namespace hotgraph::ptx
