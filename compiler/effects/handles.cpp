#include "compiler/effects/handles.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/api/descriptors.hpp"

namespace hotgraph::effects {
namespace {

using runtime::TextureGeometry;

TextureGeometry geometry_of(const Instruction& instruction) {
  using enum TextureGeometry;
  // A fetch's last type is that of its coordinates.
  if (instruction.opcode == "tex" && instruction.has("1d") && instruction.type() == ptx::Type::s32)
    return flat;
  constexpr std::array<std::pair<std::string_view, TextureGeometry>, 5> modifiers{
      {{"1d", line}, {"2d", plane}, {"3d", volume}, {"a1d", layered_line}, {"a2d", layered_plane}}};
  for (const auto& [modifier, geometry] : modifiers) {
    if (instruction.has(modifier)) return geometry;
  }
  return cube;
}

/// Whether `result` is an operand of an instruction that `counts`.
bool is_read(const Function& function, const Term& result, bool (*counts)(const Instruction&)) {
  const auto is_it = [&](const Term& term) {
    return term.kind == Term::Kind::storage && term.id == result.id;
  };
  return result.kind == Term::Kind::storage &&
         std::ranges::any_of(function.instructions, [&](const Instruction& instruction) {
           const auto sources =
               std::span{instruction.operands}.subspan(instruction.results().empty() ? 0 : 1);
           return counts(instruction) && std::ranges::any_of(sources, [&](const Operand& operand) {
                    return std::ranges::any_of(operand.terms, is_it);
                  });
         });
}

bool is_any_instruction(const Instruction& /*instruction*/) { return true; }

/// A debug build keeps all four results on the stack, whichever it then uses.
bool stores_on_stack(const Instruction& instruction) {
  return instruction.opcode == "st" &&
         (instruction.has("local") || instruction.operands.at(0).terms.at(0).name == "%SP");
}

/// In PTX, `tex2D<float>` has four results as `tex2D<float4>` does, and leaves three unused.
std::uint32_t channels_used(const Function& function, const Instruction& instruction) {
  if (instruction.opcode == "tld4")
    return instruction.has("a") ? 4 : instruction.has("b") ? 3 : instruction.has("g") ? 2 : 1;
  const std::span<const Term> results = instruction.results();
  auto count = static_cast<std::uint32_t>(results.size());
  if (count > 0 && is_read(function, results.back(), stores_on_stack)) return 0;
  while (count > 1 && !is_read(function, results[count - 1], is_any_instruction)) --count;
  return count;
}

}  // namespace

HandleUse describe_handle_use(const Function& function, const Instruction& instruction) {
  if (instruction.opcode == "cp") return {.kind = HandleKind::tensor_map};
  HandleUse use{.kind = HandleKind::surface, .geometry = geometry_of(instruction)};
  if (instruction.opcode != "tex" && instruction.opcode != "tld4") return use;
  use.kind = HandleKind::texture;
  const auto result_type = std::ranges::find_if(
      instruction.modifiers, [](std::string_view name) { return ptx::parse_type(name).has_value(); });
  use.gives_floats = result_type != instruction.modifiers.end() && result_type->starts_with('f');
  use.channels = channels_used(function, instruction);
  return use;
}

}  // namespace hotgraph::effects
