#include "compiler/jit/link/symbol_check.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "compiler/jit/reflect/names.hpp"
#include "compiler/jit/text.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::jit {
namespace {

bool is_supplied_by_driver(const std::string& symbol) {
  return is_one_of(symbol, {"vprintf", "vfprintf", "malloc", "free", "__assertfail", "__profile"}) ||
         symbol.starts_with("cudaGraph") || symbol.starts_with("__cuda_") || symbol.starts_with("__nv_") ||
         symbol.starts_with(".nv.");
}

std::string hint_for_undefined(const Symbol& missing, const std::vector<Unit>& units) {
  const std::string id = readable_name(missing.name).id;
  for (const Unit& unit : units) {
    for (const Symbol& symbol : unit.symbols) {
      if (!symbol.is_defined() || readable_name(symbol.name).id != id) continue;
      if (symbol.name != missing.name)
        return fmt::format("{} defines '{}', which differs in its parameters or in extern \"C\"",
                           unit.code.name, demangle(symbol.name));
      return fmt::format("{} defines it, but as static or without -rdc", unit.code.name);
    }
  }
  return "define it, or add the file that does to the module's 'files'";
}

}  // namespace

void check_symbols(const std::vector<Unit>& units) {
  Diagnostics diagnostics;
  std::set<std::string_view> exported;
  std::map<std::string_view, const Unit*> owners;
  for (const Unit& unit : units) {
    for (const Symbol& symbol : unit.symbols) {
      if (symbol.binding == Symbol::Binding::weak) exported.insert(symbol.name);
      if (symbol.binding != Symbol::Binding::strong) continue;
      exported.insert(symbol.name);
      if (const auto [first, is_new] = owners.emplace(symbol.name, &unit); !is_new) {
        diagnostics.add(unit.position,
                        fmt::format("duplicate symbol '{}': it is defined in {} and again in {}",
                                    demangle(symbol.name), first->second->code.name, unit.code.name),
                        "keep one definition; one in a header must be inline or static");
      }
    }
  }
  for (const Unit& unit : units) {
    for (const Symbol& symbol : unit.symbols) {
      if (symbol.is_defined() || exported.contains(symbol.name) || is_supplied_by_driver(symbol.name))
        continue;
      if (diagnostics.full()) break;
      diagnostics.add(unit.position, undefined_symbol_message(symbol.name, unit.code.name),
                      hint_for_undefined(symbol, units));
    }
  }
  diagnostics.throw_if_any();
}

}  // namespace hotgraph::jit
