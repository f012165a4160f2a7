#include <algorithm>
#include <limits>

#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"

namespace hotgraph::ptx {
namespace {

enum class Part : std::uint8_t { low, high, wide };

Handler sum_of(Type type) {
  return for_width(type, []<class T>(T) { return vectorised([](T a, T b) -> T { return a + b; }); });
}

Handler difference_of(Type type) {
  return for_width(type, []<class T>(T) { return vectorised([](T a, T b) -> T { return a - b; }); });
}

s32 saturate(s64 value) {
  return static_cast<s32>(
      std::clamp<s64>(value, std::numeric_limits<s32>::min(), std::numeric_limits<s32>::max()));
}

bool take_saturation(Decoder& d) { return d.type() == Type::s32 && d.take("sat"); }

// As in the hardware, subtraction adds the complement, so the flag is clear after a borrow.
void add_with_carry(Decoder& d, Slot a, Slot b, bool subtracts, bool takes_carry, bool sets_carry) {
  if (bytes_of(d.type()) < 4) throw PtxError{"the carry flag needs 32 or 64 bits"};
  const Slot carry = takes_carry ? d.builder().carry() : d.constant(Type::u32, subtracts ? 1 : 0);
  const Slot flip = d.constant(d.type(), subtracts ? ~u64{0} : 0);
  const Handler sum = for_width(d.type(), []<class T>(T) {
    return lane_by_lane([](T x, T y, T complement, u32 in) -> T { return x + (y ^ complement) + in; });
  });
  const Handler carry_out = for_width(d.type(), []<class T>(T) {
    return lane_by_lane([](T x, T total, u32 in) -> u32 { return in != 0 ? total <= x : total < x; });
  });
  const Slot total = d.compute(d.type(), sum, {a, b, flip, carry});
  if (sets_carry) d.emit(carry_out, {d.builder().carry()}, {a, total, carry});
  d.assign(d.type(), copy_of(d.type()), {total});
}

void add(Decoder& d, Slot a, Slot b, Type type) {
  const bool subtracts = d.is("sub") || d.is("subc");
  const bool takes_carry = d.is("addc") || d.is("subc") || d.is("madc");
  const bool sets_carry = type == d.type() && d.take("cc");
  if (takes_carry || sets_carry) return add_with_carry(d, a, b, subtracts, takes_carry, sets_carry);
  Handler handler = subtracts ? difference_of(type) : sum_of(type);
  if (type == d.type() && take_saturation(d)) {
    handler = subtracts ? lane_by_lane([](s32 x, s32 y) { return saturate(s64{x} - y); })
                        : lane_by_lane([](s32 x, s32 y) { return saturate(s64{x} + y); });
  }
  d.assign(type, handler, {a, b});
}

void decode_add(Decoder& d) { add(d, d.source(1), d.source(2), d.type()); }

std::vector<Slot> extended_pair(Decoder& d) {
  return {d.extended_source(1, d.type()), d.extended_source(2, d.type())};
}

template <class T>
T high_product(T a, T b) {
  using Wide = std::conditional_t<sizeof(T) == 8, __uint128_t, u64>;
  return static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b) >> bit_count<T>);
}

struct Product {
  Type type;
  Handler handler;
  std::vector<Slot> factors;
};

Product product_of_24_bits(Decoder& d) {
  d.modes().variant = static_cast<u8>(16 * d.take_one({"lo", "hi"}));
  const Handler handler = lane_by_lane([](u32 a, u32 b, Modes modes) {
    const auto cut = [&](u32 x) {
      return is_signed(modes.type) ? s64{static_cast<s32>(x << 8) >> 8} : s64{x & 0xFFFFFF};
    };
    return static_cast<u32>(cut(a) * cut(b) >> modes.variant);
  });
  return {d.type(), handler, d.sources(2)};
}

Product product(Decoder& d, Part part) {
  const Type type = d.type();
  const Handler low =
      for_width(type, []<class T>(T) { return vectorised([](T a, T b) -> T { return a * b; }); });
  if (part == Part::low) return {type, low, d.sources(2)};
  if (bytes_of(type) == 2 && part == Part::wide)
    return {is_signed(type) ? Type::s32 : Type::u32, low, extended_pair(d)};
  if (bytes_of(type) == 2)
    return {type, lane_by_lane([](u32 a, u32 b) { return a * b >> 16; }), extended_pair(d)};
  if (part == Part::high) {
    return {type,
            for_integer(type,
                        []<class T>(T) { return lane_by_lane([](T a, T b) { return high_product(a, b); }); }),
            d.sources(2)};
  }
  if (bytes_of(type) == 8 || d.is("madc")) throw PtxError{"there is no wider type for the product"};
  return {Type::b64,
          is_signed(type) ? vectorised([](s32 a, s32 b) { return s64{a} * b; })
                          : vectorised([](u32 a, u32 b) { return u64{a} * b; }),
          d.sources(2)};
}

Product take_product(Decoder& d) {
  if (d.is("mul24") || d.is("mad24")) return product_of_24_bits(d);
  return product(d, static_cast<Part>(d.take_one({"lo", "hi", "wide"})));
}

void decode_mul(Decoder& d) {
  const Product p = take_product(d);
  d.assign(p.type, p.handler, p.factors);
}

void decode_mad(Decoder& d) {
  const Product p = take_product(d);
  add(d, d.compute(p.type, p.handler, p.factors), d.source(3, p.type), p.type);
}

// PTX leaves division by zero open. A GPU gives all ones, and the host must not trap.
template <class T, bool Remainder>
T divide(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  if (std::is_signed_v<T> && b == static_cast<T>(-1))
    return Remainder ? 0 : static_cast<T>(0 - static_cast<u64>(a));
  return Remainder ? a % b : a / b;
}

template <bool Remainder>
void decode_div(Decoder& d) {
  const Handler handler = for_integer(
      d.type(), []<class T>(T) { return lane_by_lane([](T a, T b) { return divide<T, Remainder>(a, b); }); });
  d.assign(d.type(), handler, extended_pair(d));
}

Handler minimum_of(Type type) {
  return for_integer(type, []<class T>(T) { return vectorised([](T a, T b) { return a < b ? a : b; }); });
}

Handler maximum_of(Type type) {
  return for_integer(type, []<class T>(T) { return vectorised([](T a, T b) { return a < b ? b : a; }); });
}

void decode_min(Decoder& d) { d.assign(d.type(), minimum_of(d.type()), extended_pair(d)); }
void decode_max(Decoder& d) { d.assign(d.type(), maximum_of(d.type()), extended_pair(d)); }
void decode_integer_neg(Decoder& d) {
  d.assign(d.type(), difference_of(d.type()), {d.constant(d.type(), 0), d.source(1)});
}

void decode_integer_abs(Decoder& d) {
  const Slot value = d.extended_source(1, d.type());
  const Slot negated = d.compute(d.type(), difference_of(d.type()), {d.constant(d.type(), 0), value});
  d.assign(d.type(), maximum_of(d.type()), {value, negated});
}

void decode_sad(Decoder& d) {
  const Type type = d.type();
  const std::vector<Slot> pair = extended_pair(d);
  const Slot distance =
      d.compute(type, difference_of(type),
                {d.compute(type, maximum_of(type), pair), d.compute(type, minimum_of(type), pair)});
  d.assign(type, sum_of(type), {distance, d.source(3)});
}

constexpr TypeSet word_integers{Type::u32, Type::s32};

constexpr auto integer_table = std::to_array<Opcode>({
    {"add", integer_types, decode_add},
    {"addc", integer_types, decode_add},
    {"sub", integer_types, decode_add},
    {"subc", integer_types, decode_add},
    {"mul", integer_types, decode_mul},
    {"mul24", word_integers, decode_mul},
    {"mad", integer_types, decode_mad},
    {"madc", integer_types, decode_mad},
    {"mad24", word_integers, decode_mad},
    {"div", integer_types, decode_div<false>},
    {"rem", integer_types, decode_div<true>},
    {"min", integer_types, decode_min},
    {"max", integer_types, decode_max},
    {"neg", signed_types, decode_integer_neg},
    {"abs", signed_types, decode_integer_abs},
    {"sad", integer_types, decode_sad},
});

}  // namespace

std::span<const Opcode> integer_opcodes() { return integer_table; }

}  // namespace hotgraph::ptx
