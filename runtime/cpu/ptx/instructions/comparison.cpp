#include "runtime/cpu/ptx/instructions/float_rules.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"

namespace hotgraph::ptx {
namespace {

/// Every comparison is one of these, perhaps swapped and perhaps negated.
enum class Test : std::uint8_t { equal, less, less_or_greater, at_most, unordered };

struct Comparison {
  Test test;
  bool swapped;
  bool negated;
};

Comparison take_comparison(Decoder& d, bool of_floats) {
  if (!of_floats) {
    constexpr auto comparisons = std::to_array<Comparison>({{Test::equal, false, false},
                                                            {Test::equal, false, true},
                                                            {Test::less, false, false},
                                                            {Test::less, true, true},
                                                            {Test::less, true, false},
                                                            {Test::less, false, true}});
    if (const auto alias = d.take_any({"lo", "ls", "hi", "hs"})) return comparisons[2 + *alias];
    return comparisons[d.take_one({"eq", "ne", "lt", "le", "gt", "ge"})];
  }
  constexpr auto ordered = std::to_array<Comparison>({{Test::equal, false, false},
                                                      {Test::less_or_greater, false, false},
                                                      {Test::less, false, false},
                                                      {Test::at_most, false, false},
                                                      {Test::less, true, false},
                                                      {Test::at_most, true, false},
                                                      {Test::unordered, false, false}});
  // Each is the opposite of the one at the same place below.
  if (const auto opposite = d.take_any({"neu", "equ", "geu", "gtu", "leu", "ltu", "num"})) {
    return {ordered[*opposite].test, ordered[*opposite].swapped, true};
  }
  return ordered[d.take_one({"eq", "ne", "lt", "le", "gt", "ge", "nan"})];
}

Handler handler_of(Test test, Type type) {
  const auto common = [test]<class T>(T) {
    return test == Test::equal ? vectorised([](T a, T b) { return a == b; })
                               : vectorised([](T a, T b) { return a < b; });
  };
  if (!float_types.has(type)) return for_integer(type, common);
  if (test <= Test::less) return for_float(type, common);
  return for_float(type, [test]<class T>(T) {
    if (test == Test::at_most) return vectorised([](T a, T b) { return a <= b; });
    if (test == Test::unordered) return lane_by_lane([](T a, T b) { return std::isunordered(a, b); });
    return lane_by_lane([](T a, T b) { return std::islessgreater(a, b); });
  });
}

Slot opposite(Slot predicate) {
  predicate.negated ^= 1;
  return predicate;
}

/// Compares operands 1 and 2, of type `type`, and combines the outcome with operand 3 if there is one.
class Comparer {
 public:
  Comparer(Decoder& decoder, Type type)
      : d_(decoder),
        type_(type),
        comparison_(take_comparison(d_, (float_types | half_types).has(type))),
        combination_(d_.take_any({"and", "or", "xor"})) {
    d_.modes().flush = TypeSet{Type::f32, Type::f16, Type::f16x2}.has(type) && d_.take("ftz");
  }

  [[nodiscard]] bool combines() const { return combination_.has_value(); }

  /// `half` chooses within a pair.
  void compare(Slot into, unsigned half) {
    std::vector<Slot> operands{comparable(1, half), comparable(2, half)};
    if (comparison_.swapped) std::swap(operands[0], operands[1]);
    d_.emit(handler_of(comparison_.test, half_types.has(type_) ? Type::f64 : type_),
            {comparison_.negated ? opposite(into) : into}, operands);
  }

  Slot compare(unsigned half) {
    const Slot outcome = d_.temporary(Type::pred);
    compare(outcome, half);
    return outcome;
  }

  Slot combine(Slot outcome) {
    if (!combination_) return outcome;
    d_.modes().variant = static_cast<u8>(*combination_);
    const Handler handler = [](Warp& warp, const Instruction& instruction, Mask lanes) {
      const Mask a = warp.predicate(instruction.slots[1]);
      const Mask b = warp.predicate(instruction.slots[2]);
      warp.set_predicate(instruction.slots[0], std::array{a & b, a | b, a ^ b}[instruction.modes.variant],
                         lanes);
    };
    return d_.compute(Type::pred, handler, {outcome, d_.source(3, Type::pred)});
  }

 private:
  Slot comparable(std::size_t index, unsigned half) {
    if (float_types.has(type_)) return flushed(d_, d_.source(index, type_), type_);
    if (!half_types.has(type_)) return d_.extended_source(index, type_);
    const Handler handler = lane_by_lane([](u32 word, u32 shift, u32 type, Modes modes) {
      return decode_half(static_cast<u16>(word >> shift), static_cast<Type>(type), modes.flush);
    });
    return d_.compute(Type::f64, handler,
                      {d_.source(index, type_), d_.constant(Type::u32, 16 * half),
                       d_.constant(Type::u32, static_cast<u32>(type_))});
  }

  Decoder& d_;
  Type type_;
  Comparison comparison_;
  std::optional<std::size_t> combination_;
};

void copy_two_predicates(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.set_predicate(instruction.slots[0], warp.predicate(instruction.slots[2]), lanes);
  warp.set_predicate(instruction.slots[1], warp.predicate(instruction.slots[3]), lanes);
}

void decode_setp(Decoder& d) {
  Comparer comparer{d, d.type()};
  const auto [first, second] = d.destination_pair(Type::pred);
  if (!comparer.combines() && d.operand(0).kind != Operand::Kind::pair) return comparer.compare(first, 0);
  const Slot outcome = comparer.compare(0);
  const Slot other = is_pair(d.type()) ? comparer.compare(1) : opposite(outcome);
  d.emit(copy_two_predicates, {first, second}, {comparer.combine(outcome), comparer.combine(other)});
}

Handler selection_of(Type type) {
  return for_width(type, []<class T>(T) {
    return vectorised(
        [](T a, T b, bool first) -> T { return b ^ ((a ^ b) & (T{0} - static_cast<T>(first))); });
  });
}

/// What `set` gives for true, in the whole result or in each half of it.
u32 truth_of(Type result, Type compared) {
  if (result == Type::f32) return 0x3F800000;
  if (result == Type::f16 || result == Type::f16x2) return 0x3C00;
  if (result == Type::bf16 || result == Type::bf16x2) return 0x3F80;
  return is_pair(compared) ? 0xFFFF : 0xFFFFFFFF;
}

void decode_set(Decoder& d) {
  const Type compared = d.take_type(register_types | half_types);
  Comparer comparer{d, compared};
  const u32 truth = truth_of(d.type(), compared);
  const auto word = [&](u32 value) { return d.constant(Type::u32, value); };
  const Handler select = selection_of(Type::b32);
  const Slot low = comparer.combine(comparer.compare(0));
  Slot if_true = word(truth);
  Slot if_false = word(0);
  if (is_pair(compared)) {
    const Slot high = comparer.combine(comparer.compare(1));
    if_true = d.compute(Type::b32, select, {word(truth << 16 | truth), if_true, high});
    if_false = d.compute(Type::b32, select, {word(truth << 16), if_false, high});
  }
  d.assign(d.type(), select, {if_true, if_false, low});
}

void decode_selp(Decoder& d) {
  d.assign(d.type(), selection_of(d.type()), {d.source(1), d.source(2), d.source(3, Type::pred)});
}

void decode_slct(Decoder& d) {
  const Type tested = d.take_type(TypeSet{Type::s32, Type::f32});
  d.modes().flush = tested == Type::f32 && d.take("ftz");
  const Slot value = flushed(d, d.source(3, tested), tested);
  const Slot zero = d.constant(tested, 0);
  const Slot not_negative =
      tested == Type::f32 ? d.compute(Type::pred, handler_of(Test::at_most, tested), {zero, value})
                          : opposite(d.compute(Type::pred, handler_of(Test::less, tested), {value, zero}));
  d.assign(d.type(), selection_of(d.type()), {d.source(1), d.source(2), not_negative});
}

constexpr auto comparison_table = std::to_array<Opcode>({
    {"setp", register_types | half_types, decode_setp},
    {"set", half_types | TypeSet{Type::u16, Type::s16, Type::u32, Type::s32, Type::f32}, decode_set},
    {"selp", register_types, decode_selp},
    {"slct", register_types, decode_slct},
});

}  // namespace

std::span<const Opcode> comparison_opcodes() { return comparison_table; }

}  // namespace hotgraph::ptx
