#include "runtime/cpu/ptx/loader/function_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "runtime/cpu/ptx/loader/control_flow.hpp"
#include "runtime/ptx/lexer.hpp"

namespace hotgraph::ptx {
namespace {

/// Keeps every row's offset within `Slot::offset`.
constexpr std::size_t most_rows = std::size_t{1} << 21;
constexpr std::size_t scratch_slots = 16;

Extent place(const Declaration& variable, std::size_t& end) {
  const std::size_t offset = align_up(end, variable.alignment);
  end = offset + variable.bytes;
  if (end > most_local_bytes) {
    throw PtxError{fmt::format("'{}' needs more than the {} bytes of local memory that a thread may have",
                               variable.name, most_local_bytes)};
  }
  return {static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(variable.bytes)};
}

std::optional<Type> type_in_range(const Scope& scope, std::string_view name) {
  const char* const end = name.data() + name.size();
  for (std::size_t stem = name.find_last_not_of("0123456789") + 1; stem < name.size(); ++stem) {
    const auto range = scope.register_ranges.find(name.substr(0, stem));
    std::uint64_t number = 0;
    if (range != scope.register_ranges.end() && std::from_chars(&name[stem], end, number).ec == std::errc{} &&
        number < range->second.second) {
      return range->second.first;
    }
  }
  return std::nullopt;
}

template <class Value>
const Value& find_outwards(const Routine& routine, std::size_t scope,
                           std::map<std::string_view, Value> Scope::*names, std::string_view name) {
  for (;; scope = routine.scopes[scope].parent) {
    const auto& known = routine.scopes[scope].*names;
    if (const auto found = known.find(name); found != known.end()) return found->second;
    if (scope == 0) throw PtxError{fmt::format("there is no label '{}'", name)};
  }
}

bool may_call(const Routine& routine) {
  return std::ranges::any_of(routine.statements, [](const Statement& statement) {
    return statement.text.find("call") != std::string_view::npos;
  });
}

}  // namespace

Signature lay_out_signature(const Routine& routine) {
  Signature signature;
  std::size_t end = 0;
  for (const Declaration& result : routine.results) signature.results.push_back(place(result, end));
  for (const Declaration& parameter : routine.parameters)
    signature.parameters.push_back(place(parameter, end));
  return signature;
}

FunctionBuilder::FunctionBuilder(const Linker& linker, const Symbol& symbol)
    : linker_(linker), routine_(*symbol.routine) {
  function() = {.unit = symbol.unit, .routine = symbol.routine, .signature = lay_out_signature(routine_)};
  lay_out_frame();
}

// Parameters come first, then calls' arguments, then `.local` arrays, whose overrun so leaves the frame.
void FunctionBuilder::lay_out_frame() {
  std::size_t end = 0;
  const auto note = [this](const Declaration& variable, Space space, Extent extent) {
    placed_[&variable] = {space, extent};
    function().local_alignment = std::max<std::size_t>(function().local_alignment, variable.alignment);
  };
  for (const auto* list : {&routine_.results, &routine_.parameters}) {
    for (const Declaration& variable : *list) {
      note(variable, routine_.is_kernel ? Space::param : Space::local, place(variable, end));
    }
  }
  if (routine_.is_kernel) end = 0;
  if (may_call(routine_)) {
    scratch_offset_ = place({.alignment = 8, .bytes = 8 * scratch_slots}, end).offset;
  }

  // Scopes side by side share their memory.
  std::vector<std::size_t> ends(routine_.scopes.size(), end);
  for (std::size_t scope = 0; scope < ends.size(); ++scope) {
    ends[scope] = ends[routine_.scopes[scope].parent];
    for (const auto& [name, variable] : routine_.scopes[scope].variables) {
      if (variable.space == Space::param) note(variable, Space::local, place(variable, ends[scope]));
    }
  }
  end = std::ranges::max(ends);
  for (const Scope& scope : routine_.scopes) {
    for (const auto& [name, variable] : scope.variables) {
      if (variable.space == Space::local) note(variable, Space::local, place(variable, end));
    }
  }
  function().local_bytes = end;
}

Resolved FunctionBuilder::look_up_in(std::size_t scope, std::string_view name) {
  const Scope& names = routine_.scopes[scope];
  const Declaration* variable = nullptr;
  if (const auto found = names.variables.find(name); found != names.variables.end())
    variable = &found->second;
  for (const auto* list : {&routine_.results, &routine_.parameters}) {
    if (scope != 0 || variable != nullptr) break;
    if (const auto found = std::ranges::find(*list, name, &Declaration::name); found != list->end())
      variable = &*found;
  }
  if (variable == nullptr) {
    const auto type = type_in_range(names, name);
    return type ? Resolved{named_register(scope, name, *type)} : Resolved{};
  }
  if (variable->space == Space::reg) return named_register(scope, name, variable->type);
  if (variable->space <= Space::shared) return &linker_.symbol_of(*variable);
  return placed_.at(variable);
}

Resolved FunctionBuilder::look_up(std::size_t scope, std::string_view name) {
  Resolved meaning = look_up_in(scope, name);
  while (meaning.index() == 0 && scope != 0) {
    scope = routine_.scopes[scope].parent;
    meaning = look_up_in(scope, name);
  }
  if (meaning.index() == 0) {
    if (const Symbol* symbol = linker_.find(*function().unit, name)) meaning = symbol;
  }
  if (const auto* symbol = std::get_if<const Symbol*>(&meaning);
      symbol != nullptr && (*symbol)->variable != nullptr) {
    translation_.variables.insert(*symbol);
  }
  return meaning;
}

std::size_t FunctionBuilder::label(std::size_t scope, std::string_view name) const {
  return find_outwards(routine_, scope, &Scope::labels, name);
}

std::vector<std::uint64_t> FunctionBuilder::branch_targets(std::size_t scope, std::string_view name) const {
  std::vector<std::uint64_t> targets;
  for (const std::string_view target : find_outwards(routine_, scope, &Scope::branch_targets, name)) {
    targets.push_back(label(scope, target));
  }
  return targets;
}

Register FunctionBuilder::named_register(std::size_t scope, std::string_view name, Type type) {
  if (type == Type::opaque)
    throw PtxError{fmt::format("the type of the register '{}' is not supported", name)};
  const auto [entry, is_new] = named_registers_.try_emplace({scope, name});
  if (is_new) entry->second = new_register(width_of(type));
  return {entry->second, type};
}

Slot FunctionBuilder::new_register(Width width) {
  if (register_widths_.size() == most_rows) throw PtxError{"the function has too many registers"};
  register_widths_.push_back(width);
  return {.offset = static_cast<std::uint32_t>(register_widths_.size() - 1)};
}

Slot FunctionBuilder::constant(Width width, std::uint64_t bits) {
  const auto [entry, is_new] = constants_.try_emplace({width, bits});
  if (!is_new) return entry->second;
  if (constants_.size() == most_rows) throw PtxError{"the function has too many constants"};
  Storage& pool = function().constants;
  const auto offset = static_cast<std::uint32_t>(pool.size() * sizeof(CacheLine));
  const auto bytes = static_cast<std::size_t>(width);
  const std::size_t cell = width == Width::wide ? 8 : 4;
  pool.resize(pool.size() + lines_for(bytes));
  for (std::size_t at = 0; at < bytes; at += cell) std::memcpy(data_of(pool) + offset + at, &bits, cell);
  return entry->second = {.offset = offset, .constant = 1};
}

Slot FunctionBuilder::carry() {
  if (!carry_) carry_ = new_register(Width::narrow);
  return *carry_;
}

Extent FunctionBuilder::call_scratch(std::size_t position, Type type) const {
  if (position >= scratch_slots)
    throw PtxError{fmt::format("a call may pass at most {} registers", scratch_slots)};
  return {static_cast<std::uint32_t>(scratch_offset_ + 8 * position), bytes_of(type)};
}

Translation FunctionBuilder::finish(const std::vector<std::size_t>& starts) {
  for (Instruction& instruction : function().code) {
    if (instruction.flow == Flow::branch) instruction.immediate = starts[instruction.immediate];
  }
  for (auto& table : function().jump_tables) {
    for (std::uint64_t& target : table) target = starts[target];
  }
  const std::vector<BasicBlock> blocks = find_basic_blocks(function());
  rank_instructions(function(), blocks);
  allocate_registers(function(), blocks, register_widths_);
  return std::move(translation_);
}

}  // namespace hotgraph::ptx
