#include "runtime/cpu/ptx/instructions/translate.hpp"

#include <fmt/core.h>

#include <array>
#include <map>

#include "runtime/cpu/ptx/instructions/memory_operands.hpp"
#include "runtime/cpu/ptx/machine/source_map.hpp"

namespace hotgraph::ptx {
namespace {

using OpcodeTable = std::multimap<std::string_view, Opcode>;

const OpcodeTable& opcodes() {
  // Never destroyed: another thread may be loading a kernel while the process exits.
  static const OpcodeTable* const table = [] {
    auto* const all = new OpcodeTable;
    for (const auto family :
         {integer_opcodes(), bit_opcodes(), packed_integer_opcodes(), float_opcodes(), half_opcodes(),
          comparison_opcodes(), conversion_opcodes(), movement_opcodes(), atomic_opcodes(),
          collective_opcodes(), matrix_movement_opcodes(), matrix_product_opcodes(), memory_barrier_opcodes(),
          texture_opcodes(), control_opcodes()}) {
      for (const Opcode& opcode : family) all->emplace(opcode.name, opcode);
    }
    return all;
  }();
  return *table;
}

void decode(FunctionBuilder& builder, const Statement& statement) {
  auto [entry, end] = opcodes().equal_range(opcode_of(statement.text));
  if (entry == end) throw PtxError{"the instruction is not supported"};
  Decoder decoder{builder, statement, parse_operation(statement.text)};
  const std::optional<Type> type = decoder.next_type();
  const auto fits = [&](TypeSet types) { return type ? types.has(*type) : types.empty(); };
  while (std::next(entry) != end && !fits(entry->second.types)) ++entry;
  if (!entry->second.types.empty()) decoder.modes().type = decoder.take_type(entry->second.types);
  entry->second.decode(decoder);
  decoder.finish();
}

void receive_register_parameters(FunctionBuilder& builder, const Statement& statement) {
  const Function& function = builder.function();
  Decoder decoder{builder, statement, {}};
  for (std::size_t i = 0; i < function.routine->parameters.size(); ++i) {
    const Declaration& parameter = function.routine->parameters[i];
    if (parameter.space != Space::reg) continue;
    load_from_frame(decoder, {.name = parameter.name}, parameter.type, function.signature.parameters[i]);
  }
  decoder.finish();
}

}  // namespace

Translation translate(const Linker& linker, const Symbol& function) {
  static constexpr Statement implicit{.text = "ret"};
  FunctionBuilder builder{linker, function};
  std::vector<Instruction>& code = builder.function().code;
  receive_register_parameters(builder, implicit);
  std::vector<std::size_t> starts;
  for (const Statement& statement : function.routine->statements) {
    starts.push_back(code.size());
    try {
      decode(builder, statement);
    } catch (const PtxError& refusal) {
      throw PtxError{fmt::format("'{}' at {}: {}", excerpt(statement.text),
                                 users_line(std::array{Site{function.unit, &statement}}), refusal.reason)};
    }
    if (starts.back() < code.size()) code[starts.back()].starts_statement = true;
  }
  starts.push_back(code.size());
  decode(builder, implicit);
  return builder.finish(starts);
}

std::set<std::string_view> supported_opcodes() {
  std::set<std::string_view> names;
  for (const auto& [name, opcode] : opcodes()) names.insert(name);
  return names;
}

}  // namespace hotgraph::ptx
