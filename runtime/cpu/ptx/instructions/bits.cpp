#include <algorithm>
#include <functional>

#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"

namespace hotgraph::ptx {
namespace {

constexpr u32 not_found = ~u32{0};

constexpr u64 low_bits(u32 count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }

template <class Combine>
void combine_predicates(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto& slots = instruction.slots;
  warp.set_predicate(slots[0], Combine{}(warp.predicate(slots[1]), warp.predicate(slots[2])), lanes);
}

template <class Combine>
Handler logic_of(Type type) {
  if (type == Type::pred) return combine_predicates<Combine>;
  return for_width(type,
                   []<class T>(T) { return vectorised([](T a, T b) -> T { return Combine{}(a, b); }); });
}

template <class Combine>
void decode_logic(Decoder& d) {
  d.assign(d.type(), logic_of<Combine>(d.type()), d.sources(2));
}

void decode_not(Decoder& d) {
  d.assign(d.type(), logic_of<std::bit_xor<>>(d.type()), {d.source(1), d.constant(d.type(), ~u64{0})});
}

void decode_cnot(Decoder& d) {
  d.assign(d.type(),
           for_width(d.type(), []<class T>(T) { return lane_by_lane([](T a) -> T { return a == 0; }); }),
           {d.extended_source(1, d.type())});
}

void decode_lop3(Decoder& d) {
  const Handler handler = vectorised([](u32 a, u32 b, u32 c, u32 table) {
    const auto choose = [](u32 by, u32 ones, u32 zeros) { return (by & ones) | (~by & zeros); };
    const auto row = [&](u32 at) { return choose(c, 0 - (table >> (at + 1) & 1), 0 - (table >> at & 1)); };
    return choose(a, choose(b, row(6), row(4)), choose(b, row(2), row(0)));
  });
  d.assign(Type::b32, handler, d.sources(4));
}

void decode_shl(Decoder& d) {
  const Handler handler = for_width(d.type(), []<class T>(T) {
    return vectorised(
        [](T a, u32 count) -> T { return (a << (count % bit_count<T>)) & (T{0} - (count < bit_count<T>)); });
  });
  d.assign(d.type(), handler, {d.source(1), d.source(2, Type::u32)});
}

void decode_shr(Decoder& d) {
  const Handler handler = for_integer(d.type(), []<class T>(T) {
    return vectorised([](T a, u32 count) -> T {
      const T shifted = a >> (count < bit_count<T> ? count : bit_count<T> - 1);
      return std::is_signed_v<T> ? shifted : shifted & (T{0} - (count < bit_count<T>));
    });
  });
  d.assign(d.type(), handler, {d.extended_source(1, d.type()), d.source(2, Type::u32)});
}

void take_clamp(Decoder& d) { d.modes().saturate = d.take_one({"wrap", "clamp"}) == 1; }
u32 limit_count(u32 count, Modes modes) { return modes.saturate ? std::min(count, 32U) : count % 32; }

void decode_shf(Decoder& d) {
  d.modes().variant = static_cast<u8>(d.take_one({"r", "l"}));
  take_clamp(d);
  const Handler handler = lane_by_lane([](u32 low, u32 high, u32 count, Modes modes) {
    const u32 shift = limit_count(count, modes);
    return static_cast<u32>((u64{high} << 32 | low) >> (modes.variant == 0 ? shift : 32 - shift));
  });
  d.assign(Type::b32, handler, d.sources(3));
}

void decode_popc(Decoder& d) {
  d.assign(
      Type::u32,
      for_width(d.type(), []<class T>(T) { return vectorised([](T a) -> u32 { return std::popcount(a); }); }),
      d.sources(1));
}

void decode_clz(Decoder& d) {
  d.assign(Type::u32,
           for_width(d.type(),
                     []<class T>(T) { return lane_by_lane([](T a) -> u32 { return std::countl_zero(a); }); }),
           d.sources(1));
}

void decode_bfind(Decoder& d) {
  d.modes().variant = d.take("shiftamt") ? 1 : 0;
  const Handler handler = for_width(d.type(), []<class T>(T) {
    return lane_by_lane([](T a, Modes modes) -> u32 {
      if (is_signed(modes.type) && a >> (bit_count<T> - 1) != 0) a = ~a;
      if (a == 0) return not_found;
      return modes.variant != 0 ? std::countl_zero(a) : std::bit_width(a) - 1;
    });
  });
  d.assign(Type::u32, handler, d.sources(1));
}

u32 find_nth_set(u32 mask, u32 base, s32 offset) {
  if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : not_found;
  const s32 step = offset > 0 ? 1 : -1;
  for (u32 position = base; position < 32; position += step) {
    if ((mask >> position & 1) != 0 && (offset -= step) == 0) return position;
  }
  return not_found;
}

void decode_fns(Decoder& d) {
  d.assign(Type::b32,
           lane_by_lane([](u32 mask, u32 base, s32 offset) { return find_nth_set(mask, base, offset); }),
           d.sources(3));
}

u64 reverse_bits(u64 x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  return __builtin_bswap64((x & 0x0F0F0F0F0F0F0F0F) << 4 | (x >> 4 & 0x0F0F0F0F0F0F0F0F));
}

void decode_brev(Decoder& d) {
  const Handler handler = for_width(d.type(), []<class T>(T) {
    return lane_by_lane([](T a) { return static_cast<T>(reverse_bits(a) >> (64 - bit_count<T>)); });
  });
  d.assign(d.type(), handler, d.sources(1));
}

/// The lowest `length` bits, with zeros or the highest of them above.
u64 extend_field(u64 value, u32 length, bool with_sign) {
  const bool negative = with_sign && length != 0 && (value >> (std::min(length, 64U) - 1) & 1) != 0;
  return negative ? value | ~low_bits(length) : value & low_bits(length);
}

/// A GPU reads only the low byte of a 32-bit field's start and length.
template <class T>
using FieldBound = std::conditional_t<sizeof(T) == 4, u8, u32>;

void decode_bfe(Decoder& d) {
  const Handler handler = for_integer(d.type(), []<class T>(T) {
    return lane_by_lane([](T a, FieldBound<T> start, FieldBound<T> length) {
      const T last = a >> (bit_count<T> - 1);
      const T shifted = start < bit_count<T> ? a >> start : std::is_signed_v<T> ? last : 0;
      return static_cast<T>(extend_field(static_cast<u64>(shifted), length, std::is_signed_v<T>));
    });
  });
  d.assign(d.type(), handler, {d.source(1), d.source(2, Type::u32), d.source(3, Type::u32)});
}

void decode_bfi(Decoder& d) {
  const Handler handler = for_width(d.type(), []<class T>(T) {
    return lane_by_lane([](T field, T into, FieldBound<T> start, FieldBound<T> length) {
      if (start >= bit_count<T>) return into;
      const auto mask = static_cast<T>(low_bits(length) << start);
      return static_cast<T>((into & ~mask) | (field << start & mask));
    });
  });
  d.assign(d.type(), handler, {d.source(1), d.source(2), d.source(3, Type::u32), d.source(4, Type::u32)});
}

void decode_szext(Decoder& d) {
  take_clamp(d);
  const Handler handler = lane_by_lane([](u32 a, u32 length, Modes modes) {
    return static_cast<u32>(extend_field(a, limit_count(length, modes), is_signed(modes.type)));
  });
  d.assign(d.type(), handler, d.sources(2));
}

void decode_bmsk(Decoder& d) {
  take_clamp(d);
  const Handler handler = lane_by_lane([](u32 start, u32 length, Modes modes) {
    return static_cast<u32>(low_bits(limit_count(length, modes)) << limit_count(start, modes));
  });
  d.assign(Type::b32, handler, d.sources(2));
}

/// Each named mode of `prmt`, as the four plain selectors that it chooses from.
constexpr std::array<std::array<u16, 4>, 6> permutation_modes{{
    {0x3210, 0x4321, 0x5432, 0x6543},
    {0x5670, 0x6701, 0x7012, 0x0123},
    {0x0000, 0x1111, 0x2222, 0x3333},
    {0x3210, 0x3211, 0x3222, 0x3333},
    {0x0000, 0x1110, 0x2210, 0x3210},
    {0x1010, 0x3232, 0x1010, 0x3232},
}};

void decode_prmt(Decoder& d) {
  std::vector<Slot> operands = d.sources(3);
  if (const auto mode = d.take_any({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"})) {
    d.modes().variant = static_cast<u8>(*mode);
    operands[2] = d.compute(
        Type::b32, lane_by_lane([](u32 c, Modes modes) { return permutation_modes[modes.variant][c % 4]; }),
        {operands[2]});
  }
  const Handler handler = lane_by_lane([](u32 a, u32 b, u32 selectors) {
    u32 result = 0;
    for (u32 i = 0; i < 4; ++i, selectors >>= 4) {
      const auto byte = static_cast<s8>((u64{b} << 32 | a) >> (8 * (selectors & 7)));
      result |= u32{static_cast<u8>((selectors & 8) != 0 ? byte >> 7 : byte)} << (8 * i);
    }
    return result;
  });
  d.assign(Type::b32, handler, operands);
}

constexpr TypeSet logic_types = bit_types | TypeSet{Type::pred};
constexpr TypeSet one_word{Type::b32};
constexpr TypeSet long_bits{Type::b32, Type::b64};
constexpr TypeSet long_integers{Type::u32, Type::s32, Type::u64, Type::s64};

constexpr auto bits_table = std::to_array<Opcode>({
    {"and", logic_types, decode_logic<std::bit_and<>>},
    {"or", logic_types, decode_logic<std::bit_or<>>},
    {"xor", logic_types, decode_logic<std::bit_xor<>>},
    {"not", logic_types, decode_not},
    {"cnot", bit_types, decode_cnot},
    {"lop3", one_word, decode_lop3},
    {"shl", bit_types, decode_shl},
    {"shr", bit_types | integer_types, decode_shr},
    {"shf", one_word, decode_shf},
    {"popc", long_bits, decode_popc},
    {"clz", long_bits, decode_clz},
    {"bfind", long_integers, decode_bfind},
    {"fns", one_word, decode_fns},
    {"brev", long_bits, decode_brev},
    {"bfe", long_integers, decode_bfe},
    {"bfi", long_bits, decode_bfi},
    {"szext", TypeSet{Type::u32, Type::s32}, decode_szext},
    {"bmsk", one_word, decode_bmsk},
    {"prmt", one_word, decode_prmt},
});

}  // namespace

std::span<const Opcode> bit_opcodes() { return bits_table; }

}  // namespace hotgraph::ptx
