#include "runtime/cpu/ptx/instructions/decoder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/machine/source_map.hpp"

namespace hotgraph::ptx {
namespace {

void copy_predicate(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.set_predicate(instruction.slots[0], warp.predicate(instruction.slots[1]), lanes);
}

void frame_address(Warp& warp, const Instruction& instruction, Mask lanes) {
  broadcast<u64>(warp, instruction.slots[0], warp.frame().local_base + instruction.immediate, lanes);
}

void require_fit(const Operand& operand, Type declared, Type used) {
  if ((declared == Type::pred) != (used == Type::pred) || bytes_of(declared) < bytes_of(used) ||
      (operand.negated && used != Type::pred) || operand.offset != 0 || !operand.component.empty()) {
    throw PtxError{fmt::format("the register '{}' does not fit the instruction", operand.name)};
  }
}

}  // namespace

Handler copy_of(Type type) {
  if (type == Type::pred) return copy_predicate;
  return for_width(type, []<class T>(T) { return vectorised([](T a) { return a; }); });
}

Handler widen(bool is_signed) {
  return is_signed ? vectorised([](s32 a) { return s64{a}; }) : vectorised([](u32 a) { return u64{a}; });
}

Handler low_half() {
  return vectorised([](u64 a) { return static_cast<u32>(a); });
}

Decoder::Decoder(FunctionBuilder& builder, const Statement& statement, Operation operation)
    : builder_(builder),
      statement_(statement),
      operation_(std::move(operation)),
      guard_(constant(Type::pred, all_lanes)) {
  if (operation_.guard) guard_ = source(*operation_.guard, Type::pred);
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(operation_.modifiers, modifier);
  if (found == operation_.modifiers.end()) return false;
  operation_.modifiers.erase(found);
  return true;
}

std::optional<std::size_t> Decoder::take_any(Words choices) {
  for (const std::string_view& choice : choices) {
    if (take(choice)) return &choice - choices.begin();
  }
  return std::nullopt;
}

std::optional<std::size_t> Decoder::take_next(Words choices) {
  const auto found = std::ranges::find_first_of(operation_.modifiers, choices);
  if (found == operation_.modifiers.end()) return std::nullopt;
  const std::size_t index = std::ranges::find(choices, *found) - choices.begin();
  operation_.modifiers.erase(found);
  return index;
}

std::size_t Decoder::take_one(Words choices) {
  if (const auto index = take_any(choices)) return *index;
  std::string list;
  for (const std::string_view choice : choices) list += fmt::format(" .{}", choice);
  throw PtxError{"it is supported only with one of" + list};
}

std::optional<Type> Decoder::next_type() const {
  for (const std::string_view modifier : operation_.modifiers) {
    if (const auto type = parse_type(modifier)) return type;
  }
  return std::nullopt;
}

Type Decoder::take_type(TypeSet allowed) {
  const auto type = next_type();
  if (!type || !allowed.has(*type)) throw PtxError{"its type is missing or not supported"};
  operation_.modifiers.erase(std::ranges::find(operation_.modifiers, type, parse_type));
  return *type;
}

Space Decoder::take_space() {
  for (const std::string_view modifier : operation_.modifiers) {
    if (const auto space = parse_space(modifier); space && space != Space::reg && take(modifier))
      return *space;
  }
  return Space::generic;
}

const Operand& Decoder::operand(std::size_t index) {
  if (index >= operand_count()) throw PtxError{"it has too few operands"};
  operands_used_ = std::max(operands_used_, index + 1);
  return operation_.operands[index];
}

Resolved Decoder::meaning(const Operand& operand) {
  return operand.kind == Operand::Kind::name ? builder_.look_up(scope(), operand.name) : Resolved{};
}

Type Decoder::declared_type(const Operand& operand) {
  const Resolved found = meaning(operand);
  const auto* const value = std::get_if<Register>(&found);
  return value != nullptr ? value->type : Type::b64;
}

Slot Decoder::read(const Register& value, Type type) {
  if (width_of(value.type) == width_of(type)) return value.slot;
  return compute(type, width_of(type) == Width::wide ? widen(false) : low_half(), {value.slot});
}

Slot Decoder::address_of(const FrameVariable& variable, std::uint64_t offset) {
  if (variable.space == Space::param) return constant(Type::u64, variable.extent.offset + offset);
  const Slot address = temporary(Type::u64);
  emit(fastest<frame_address>(), {address}, {}).immediate = variable.extent.offset + offset;
  return address;
}

Slot Decoder::read_name(const Operand& operand, Type type) {
  const Resolved found = meaning(operand);
  if (const auto* value = std::get_if<Register>(&found)) {
    require_fit(operand, value->type, type);
    Slot slot = read(*value, type);
    slot.negated = operand.negated ? 1 : 0;
    return slot;
  }
  if (type == Type::pred) throw PtxError{fmt::format("'{}' is not a predicate", operand.name)};
  if (const auto* symbol = std::get_if<const Symbol*>(&found))
    return constant(type, (*symbol)->address + operand.offset);
  if (const auto* variable = std::get_if<FrameVariable>(&found))
    return read({address_of(*variable, operand.offset), Type::u64}, type);
  if (const auto special = read_special_register(*this, operand)) return read(*special, type);
  throw PtxError{fmt::format("'{}' is not defined", readable_name(operand.name).id)};
}

Slot Decoder::source(const Operand& operand, Type type) {
  if (operand.kind == Operand::Kind::name) return read_name(operand, type);
  if (operand.kind != Operand::Kind::number) throw PtxError{"an operand should be a register or a number"};
  if (type == Type::pred)
    return constant(type, (operand.literal.bits != 0) != operand.negated ? all_lanes : 0);
  if (operand.negated) throw PtxError{"only a predicate can be negated"};
  return constant(type, operand.literal.as(type));
}

Slot Decoder::extend(Slot value, Type type) {
  if (bytes_of(type) >= 4) return value;
  const Handler handler =
      is_signed(type)
          ? vectorised([](u32 a, u32 mask) { return ((a & mask) ^ (mask / 2 + 1)) - (mask / 2 + 1); })
          : vectorised([](u32 a, u32 mask) { return a & mask; });
  return compute(Type::b32, handler, {value, constant(Type::b32, (1U << bits_of(type)) - 1)});
}

Slot Decoder::destination(const Operand& operand, Type type) {
  if (operand.name == "_") return temporary(type);
  const Resolved found = meaning(operand);
  const auto* const target = std::get_if<Register>(&found);
  if (target == nullptr || operand.negated) throw PtxError{"its result must go to a declared register"};
  require_fit(operand, target->type, type);
  if (width_of(target->type) == width_of(type)) return target->slot;
  widenings_.push_back({target->slot, temporary(type), is_signed(type)});
  return widenings_.back().from;
}

std::pair<Slot, Slot> Decoder::destination_pair(Type type) {
  const Operand& target = operand(0);
  if (target.kind != Operand::Kind::pair) return {destination(target, type), temporary(Type::pred)};
  return {destination(target.items[0], type), destination(target.items[1], Type::pred)};
}

Instruction& Decoder::emit(Handler handler, const std::vector<Slot>& written, const std::vector<Slot>& read) {
  Instruction instruction{.run = handler, .guard = guard_, .modes = modes_, .statement = &statement_};
  for (const Slot slot : written) instruction.slots.at(instruction.used++) = slot;
  instruction.written = instruction.used;
  for (const Slot slot : read) instruction.slots.at(instruction.used++) = slot;
  return builder_.function().code.emplace_back(instruction);
}

Slot Decoder::compute(Type result, Handler handler, const std::vector<Slot>& read) {
  return emit(handler, {temporary(result)}, read).slots[0];
}

Instruction& Decoder::assign(Type result, Handler handler, const std::vector<Slot>& read) {
  return emit(handler, {destination(operand(0), result)}, read);
}

std::vector<Slot> Decoder::sources(std::size_t count) {
  std::vector<Slot> slots;
  for (std::size_t index = 1; index <= count; ++index) slots.push_back(source(index));
  return slots;
}

void Decoder::finish() {
  if (!operation_.modifiers.empty()) {
    throw PtxError{fmt::format("the modifier '.{}' is not supported here", operation_.modifiers.front())};
  }
  if (operands_used_ < operand_count()) throw PtxError{"it has too many operands"};
  for (const Widening& widening : widenings_) emit(widen(widening.is_signed), {widening.to}, {widening.from});
}

}  // namespace hotgraph::ptx
