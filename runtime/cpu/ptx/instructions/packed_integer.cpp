#include <algorithm>
#include <cstdlib>

#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"

// Instructions on the bytes or halves of a word: dot products, and the video instructions behind `__vadd4`
// and its kin.

namespace hotgraph::ptx {
namespace {

constexpr TypeSet words{Type::u32, Type::s32};

// `Modes::variant`.
constexpr u8 first_signed = 1;
constexpr u8 second_signed = 2;
constexpr u8 accumulates = 4;
constexpr u8 upper_bytes = 8;

s32 part_of(u32 word, u32 index, u32 bits, bool with_sign) {
  const u32 top = word << (32 - bits * (index + 1));
  return with_sign ? static_cast<s32>(top) >> (32 - bits) : static_cast<s32>(top >> (32 - bits));
}

void take_source_signs(Decoder& d, Type first) {
  d.modes().variant |=
      (is_signed(first) ? first_signed : 0) | (is_signed(d.take_type(words)) ? second_signed : 0);
}

template <u32 Parts>
void decode_dot_product(Decoder& d) {
  take_source_signs(d, d.type());
  if (Parts == 2 && d.take_one({"lo", "hi"}) == 1) d.modes().variant |= upper_bytes;
  const Handler handler = lane_by_lane([](u32 a, u32 b, u32 sum, Modes modes) {
    if ((modes.variant & upper_bytes) != 0) b >>= 16;
    for (u32 i = 0; i < Parts; ++i) {
      sum += part_of(a, i, 32 / Parts, (modes.variant & first_signed) != 0) *
             part_of(b, i, 8, (modes.variant & second_signed) != 0);
    }
    return sum;
  });
  d.assign(Type::b32, handler, d.sources(3));
}

enum class Video : std::uint8_t { add, sub, average, distance, min, max, eq, ne, lt, le, gt, ge };

s32 apply(Video operation, s32 a, s32 b) {
  const std::array<s32, 12> results{a + b,           a - b,          (a + b + (a + b >= 0 ? 1 : 0)) >> 1,
                                    std::abs(a - b), std::min(a, b), std::max(a, b),
                                    a == b,          a != b,         (a < b),
                                    a <= b,          (a > b),        a >= b};
  return results[static_cast<std::size_t>(operation)];
}

u32 run_video(u32 a, u32 b, u32 sum, Video operation, u32 bits, Modes modes) {
  const s32 lowest = is_signed(modes.type) ? -(1 << (bits - 1)) : 0;
  u32 merged = 0;
  for (u32 i = 0; i < 32 / bits; ++i) {
    s32 value = apply(operation, part_of(a, i, bits, (modes.variant & first_signed) != 0),
                      part_of(b, i, bits, (modes.variant & second_signed) != 0));
    if (modes.saturate) value = std::clamp(value, lowest, lowest + (1 << bits) - 1);
    sum += value;
    merged |= (value & ((1U << bits) - 1)) << (bits * i);
  }
  return (modes.variant & accumulates) != 0 ? sum : merged;
}

void emit_video(Decoder& d, Video operation, u32 bits) {
  if (d.take("add")) d.modes().variant |= accumulates;
  const Handler handler = lane_by_lane([](u32 a, u32 b, u32 c, u32 form, Modes modes) {
    return run_video(a, b, c, static_cast<Video>(form >> 8), form & 0xFF, modes);
  });
  d.assign(Type::b32, handler,
           {d.source(1), d.source(2), d.source(3),
            d.constant(Type::u32, static_cast<u32>(operation) << 8 | bits)});
}

template <Video Operation, u32 Bits>
void decode_video(Decoder& d) {
  take_source_signs(d, d.take_type(words));
  d.modes().saturate = d.take("sat");
  emit_video(d, Operation, Bits);
}

template <u32 Bits>
void decode_vset(Decoder& d) {
  take_source_signs(d, d.type());
  emit_video(
      d, static_cast<Video>(static_cast<u32>(Video::eq) + d.take_one({"eq", "ne", "lt", "le", "gt", "ge"})),
      Bits);
}

constexpr auto packed_integer_table = std::to_array<Opcode>({
    {"dp4a", words, decode_dot_product<4>},
    {"dp2a", words, decode_dot_product<2>},
    {"vadd2", words, decode_video<Video::add, 16>},
    {"vadd4", words, decode_video<Video::add, 8>},
    {"vsub2", words, decode_video<Video::sub, 16>},
    {"vsub4", words, decode_video<Video::sub, 8>},
    {"vavrg2", words, decode_video<Video::average, 16>},
    {"vavrg4", words, decode_video<Video::average, 8>},
    {"vabsdiff2", words, decode_video<Video::distance, 16>},
    {"vabsdiff4", words, decode_video<Video::distance, 8>},
    {"vmin2", words, decode_video<Video::min, 16>},
    {"vmin4", words, decode_video<Video::min, 8>},
    {"vmax2", words, decode_video<Video::max, 16>},
    {"vmax4", words, decode_video<Video::max, 8>},
    {"vset2", words, decode_vset<16>},
    {"vset4", words, decode_vset<8>},
});

}  // namespace

std::span<const Opcode> packed_integer_opcodes() { return packed_integer_table; }

}  // namespace hotgraph::ptx
