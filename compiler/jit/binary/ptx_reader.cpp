#include <algorithm>
#include <limits>
#include <set>

#include "compiler/jit/binary/readers.hpp"
#include "compiler/jit/text.hpp"
#include "runtime/ptx/unit.hpp"

namespace hotgraph::jit {
namespace {

constexpr std::uint64_t largest_size = std::numeric_limits<std::uint32_t>::max();
constexpr std::uint64_t most_parameter_bytes = 1U << 20U;

Symbol::Binding binding_of(ptx::Linkage linkage) {
  if (linkage == ptx::Linkage::visible) return Symbol::Binding::strong;
  if (linkage == ptx::Linkage::weak) return Symbol::Binding::weak;
  return linkage == ptx::Linkage::external ? Symbol::Binding::undefined : Symbol::Binding::local;
}

Symbol symbol_of(const ptx::Routine& routine) {
  Symbol symbol{std::string{routine.name}, Symbol::Kind::function, binding_of(routine.linkage)};
  if (!routine.is_kernel) return symbol;
  symbol.kind = Symbol::Kind::kernel;
  symbol.required = {routine.required_threads, routine.required_cluster, routine.blocks_are_clusters};
  for (const ptx::Declaration& parameter : routine.parameters) {
    if (std::max(parameter.offset, parameter.bytes) > most_parameter_bytes)
      throw InputError("the parameters of '" + symbol.name + "' take more than 1 MiB");
    symbol.parameters.push_back(raw_parameter(static_cast<std::uint32_t>(parameter.offset),
                                              static_cast<std::uint32_t>(parameter.bytes)));
  }
  return symbol;
}

}  // namespace

CodeContents read_ptx(std::string_view text) {
  if (contains(text, {"\0", 1})) throw InputError("it is not text, so it is not PTX");
  const ptx::TranslationUnit unit = ptx::parse_declarations(text);
  CodeContents contents{parse_architecture(unit.target).value_or(Architecture{})};
  if (contents.architecture.number == 0) throw InputError("it has no '.target'");
  for (const ptx::Declaration& variable : unit.variables) {
    if (variable.space != ptx::Space::global && variable.space != ptx::Space::constant) continue;
    contents.symbols.push_back(
        {std::string{variable.name},
         variable.space == ptx::Space::global ? Symbol::Kind::global : Symbol::Kind::constant,
         binding_of(variable.linkage), static_cast<std::uint32_t>(std::min(variable.bytes, largest_size))});
    contents.symbols.back().is_managed = variable.is_managed;
  }
  std::set<std::string_view> listed;
  for (const ptx::Routine& routine : unit.routines) {
    if (routine.body_offset == 0) continue;
    listed.insert(routine.name);
    contents.symbols.push_back(symbol_of(routine));
  }
  // What is left has no body: it is `.extern`, or the name that an `.alias` defines.
  for (const ptx::Routine& routine : unit.routines) {
    if (listed.insert(routine.name).second) contents.symbols.push_back(symbol_of(routine));
  }
  return contents;
}

}  // namespace hotgraph::jit
