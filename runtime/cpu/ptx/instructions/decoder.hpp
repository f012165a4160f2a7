#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/cpu/ptx/loader/function_builder.hpp"
#include "runtime/ptx/lexer.hpp"
#include "runtime/ptx/operation.hpp"

namespace hotgraph::ptx {

using Words = std::initializer_list<std::string_view>;

/// Turns one statement into instructions. An opcode takes the modifiers and operands that it understands,
/// and `finish` refuses any that are left. Everything throws `PtxError`.
class Decoder {
 public:
  Decoder(FunctionBuilder& builder, const Statement& statement, Operation operation);

  [[nodiscard]] FunctionBuilder& builder() { return builder_; }
  [[nodiscard]] std::size_t scope() const { return statement_.scope; }
  [[nodiscard]] bool is(std::string_view opcode) const { return operation_.opcode == opcode; }
  /// Each emitted instruction gets a copy.
  [[nodiscard]] Modes& modes() { return modes_; }
  /// The statement's first type.
  [[nodiscard]] Type type() const { return modes_.type; }

  bool take(std::string_view modifier);
  /// The index of the first of `choices` that is there.
  std::optional<std::size_t> take_any(Words choices);
  /// The same for the one that is written first.
  std::optional<std::size_t> take_next(Words choices);
  std::size_t take_one(Words choices);
  [[nodiscard]] std::optional<Type> next_type() const;
  Type take_type(TypeSet allowed);
  /// `Space::generic` when there is none.
  Space take_space();

  [[nodiscard]] std::size_t operand_count() const { return operation_.operands.size(); }
  [[nodiscard]] const Operand& operand(std::size_t index);
  [[nodiscard]] Resolved meaning(const Operand& operand);
  /// The type of a register; 64 bits for any other operand.
  [[nodiscard]] Type declared_type(const Operand& operand);

  [[nodiscard]] Slot source(const Operand& operand, Type type);
  [[nodiscard]] Slot source(std::size_t index, Type type) { return source(operand(index), type); }
  [[nodiscard]] Slot source(std::size_t index) { return source(index, type()); }
  /// An integer of 8 or 16 bits is extended to 32.
  [[nodiscard]] Slot extended_source(std::size_t index, Type type) {
    return extend(source(index, type), type);
  }
  [[nodiscard]] Slot extend(Slot value, Type type);
  [[nodiscard]] Slot destination(const Operand& operand, Type type);
  /// Both halves of `d|p`; the predicate is a spare one when only `d` is given.
  [[nodiscard]] std::pair<Slot, Slot> destination_pair(Type type);
  [[nodiscard]] Slot constant(Type type, std::uint64_t bits) {
    return builder_.constant(width_of(type), bits);
  }
  [[nodiscard]] Slot temporary(Type type) { return builder_.new_register(width_of(type)); }
  [[nodiscard]] Slot address_of(const FrameVariable& variable, std::uint64_t offset);

  /// The result is valid until the next instruction is emitted.
  Instruction& emit(Handler handler, const std::vector<Slot>& written, const std::vector<Slot>& read);
  /// Emits into a new register.
  [[nodiscard]] Slot compute(Type result, Handler handler, const std::vector<Slot>& read);
  /// Emits into the first operand.
  Instruction& assign(Type result, Handler handler, const std::vector<Slot>& read);
  /// The operands after the first, all of the statement's type.
  [[nodiscard]] std::vector<Slot> sources(std::size_t count);

  void finish();

 private:
  struct Widening {
    Slot to;
    Slot from;
    bool is_signed;
  };

  [[nodiscard]] Slot read(const Register& value, Type type);
  [[nodiscard]] Slot read_name(const Operand& operand, Type type);

  FunctionBuilder& builder_;
  const Statement& statement_;
  Operation operation_;
  Modes modes_;
  Slot guard_;
  std::size_t operands_used_ = 0;
  std::vector<Widening> widenings_;
};

/// Copies a register of `type`.
[[nodiscard]] Handler copy_of(Type type);
/// Makes a 64-bit register of a 32-bit one.
[[nodiscard]] Handler widen(bool is_signed);
/// Truncates a 64-bit register to 32 bits.
[[nodiscard]] Handler low_half();

struct Opcode {
  std::string_view name;
  TypeSet types;  ///< What its first type may be. One name may have several entries.
  void (*decode)(Decoder& decoder);
};

/// Emits a read of a special register such as `%tid.x`. Returns nothing when the operand is not one.
[[nodiscard]] std::optional<Register> read_special_register(Decoder& decoder, const Operand& operand);

}  // namespace hotgraph::ptx
