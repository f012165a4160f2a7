#include "runtime/cpu/ptx/loader/linker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "hotgraph/error.hpp"
#include "runtime/cpu/ptx/machine/source_map.hpp"
#include "runtime/ptx/lexer.hpp"

namespace hotgraph::ptx {
namespace {

/// Unreachable bytes after each variable, so that a short overrun does not land in the next.
constexpr std::uint64_t variable_gap = 256;

bool is_global(const Symbol& symbol) {
  return symbol.variable != nullptr && symbol.variable->space != Space::shared;
}

bool declares_function(const TranslationUnit& unit, std::string_view name) {
  return std::ranges::find(unit.routines, name, &Routine::name) != unit.routines.end();
}

}  // namespace

Region Symbol::region() const {
  return {address, variable->bytes, is_global(*this) ? reinterpret_cast<std::byte*>(address) : nullptr,
          variable->space != Space::constant, name};
}

Linker::Linker(std::vector<std::unique_ptr<const TranslationUnit>> units)
    : units_(std::move(units)), memory_(nullptr, std::free) {
  for (const auto& unit : units_) collect(*unit);
  place_functions_and_shared_variables();
  place_global_variables();
}

void Linker::collect(const TranslationUnit& unit) {
  internal_[&unit];
  for (const Declaration& variable : unit.variables) {
    if (variable.linkage == Linkage::external && variable.space != Space::shared) continue;
    define({.name = variable.name, .linkage = variable.linkage, .unit = &unit, .variable = &variable});
  }
  for (const Routine& routine : unit.routines) {
    if (routine.scopes.empty()) continue;
    define({.name = routine.name, .linkage = routine.linkage, .unit = &unit, .routine = &routine});
    for (const Scope& scope : routine.scopes) {
      for (const auto& [name, variable] : scope.variables) {
        if (variable.space > Space::shared) continue;
        symbols_.push_back({.name = name, .unit = &unit, .variable = &variable});
        nested_[&variable] = &symbols_.back();
      }
    }
  }
}

// A visible definition replaces a weak one. An `extern` shared array that nothing defines is dynamic.
void Linker::define(const Symbol& definition) {
  Symbol*& known =
      (definition.linkage == Linkage::internal ? internal_[definition.unit] : exported_)[definition.name];
  if (known == nullptr) {
    known = &symbols_.emplace_back(definition);
  } else if (definition.linkage < known->linkage) {
    *known = definition;
  } else if (definition.linkage == known->linkage && definition.linkage < Linkage::weak) {
    throw InputError(fmt::format("'{}' is defined in '{}' and again in '{}'",
                                 readable_name(definition.name).id, known->unit->name,
                                 definition.unit->name));
  }
}

void Linker::place_functions_and_shared_variables() {
  std::uint64_t next_shared = static_shared_address;
  for (Symbol& symbol : symbols_) {
    if (symbol.routine != nullptr) {
      symbol.index = functions_.size();
      symbol.address = function_window + function_spacing * symbol.index;
      functions_.push_back(&symbol);
    } else if (!is_global(symbol) && symbol.linkage == Linkage::external) {
      symbol.address = dynamic_shared_address;
    } else if (!is_global(symbol)) {
      symbol.address = next_shared;
      next_shared += align_up(symbol.variable->bytes, shared_gap) + shared_gap;
      if (next_shared >> 32 != 0) {
        throw InputError(fmt::format("'{}' declares too much shared memory", symbol.unit->name));
      }
    }
  }
}

void Linker::place_global_variables() {
  std::uint64_t size = 0;
  std::uint64_t alignment = variable_gap;
  for (Symbol& symbol : symbols_) {
    if (!is_global(symbol)) continue;
    alignment = std::max(alignment, symbol.variable->alignment);
    symbol.address = align_up(size, std::max(variable_gap, symbol.variable->alignment));
    size = symbol.address + symbol.variable->bytes + variable_gap;
  }
  // calloc leaves the pages of a large, unused variable untouched.
  memory_.reset(std::calloc(size + alignment, 1));
  if (!memory_)
    throw InputError(fmt::format("the module's variables need {} bytes, more than is free", size));
  const std::uint64_t base = align_up(reinterpret_cast<std::uintptr_t>(memory_.get()), alignment);
  for (Symbol& symbol : symbols_) {
    if (!is_global(symbol)) continue;
    symbol.address += base;
    variables_.push_back(symbol.region());
  }
  for (const Symbol& symbol : symbols_) {
    if (is_global(symbol)) initialise(symbol);
  }
}

void Linker::initialise(const Symbol& symbol) const {
  std::byte* const host = symbol.region().host;
  std::ranges::copy(symbol.variable->initial, host);
  for (const Relocation& relocation : symbol.variable->relocations) {
    const Symbol* const target = find(*symbol.unit, relocation.symbol);
    // A table of virtual functions names `__cxa_pure_virtual`, which has no body. Calling it faults.
    if (target == nullptr && declares_function(*symbol.unit, relocation.symbol)) continue;
    if (target == nullptr) {
      throw InputError(fmt::format("the initial value of '{}' in '{}' needs '{}', which is not defined",
                                   readable_name(symbol.name).id, symbol.unit->name,
                                   readable_name(relocation.symbol).id));
    }
    const std::uint64_t value = (target->address + relocation.addend) >> relocation.shift;
    std::memcpy(host + relocation.offset, &value, relocation.bytes);
  }
}

const Symbol* Linker::find(const TranslationUnit& unit, std::string_view name) const {
  for (const Names* names : {&internal_.at(&unit), &exported_}) {
    if (const auto found = names->find(name); found != names->end()) return found->second;
  }
  return nullptr;
}

const Symbol* Linker::find(std::string_view name) const {
  if (const auto found = exported_.find(name); found != exported_.end()) return found->second;
  for (const auto& unit : units_) {
    if (const Symbol* symbol = find(*unit, name)) return symbol;
  }
  return nullptr;
}

std::vector<const Symbol*> Linker::address_taken_functions() const {
  std::vector<const Symbol*> taken;
  const auto note = [&](const Symbol& user, std::string_view name) {
    const Symbol* const symbol = find(*user.unit, name);
    if (symbol != nullptr && symbol->routine != nullptr && !symbol->routine->is_kernel)
      taken.push_back(symbol);
  };
  for (const Symbol& symbol : symbols_) {
    if (symbol.variable != nullptr) {
      for (const Relocation& relocation : symbol.variable->relocations) note(symbol, relocation.symbol);
      continue;
    }
    for (const Statement& statement : symbol.routine->statements) {
      Lexer lexer{statement.text};
      while (!lexer.at(Token::Kind::end) && !lexer.accept("call")) note(symbol, lexer.next().text);
    }
  }
  return taken;
}

}  // namespace hotgraph::ptx
