#include <algorithm>

#include "runtime/cpu/ptx/instructions/float_rules.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"

namespace hotgraph::ptx {
namespace {

constexpr TypeSet integers = integer_types | TypeSet{Type::u8, Type::s8};
constexpr TypeSet halves{Type::f16, Type::bf16};

/// A source, made ready: an integer of at least 32 bits, an `f32` or an `f64`.
Register read_source(Decoder& d, std::size_t index, Type from) {
  if (integers.has(from)) return {d.extended_source(index, from), from};
  const Slot value = d.source(index, from);
  if (from == Type::f32) return {flushed(d, value, from), from};
  if (from == Type::f64) return {value, from};
  if (from == Type::bf16)
    return {d.compute(Type::f32, vectorised([](u32 a) { return a << 16; }), {value}), Type::f32};
  const Handler handler =
      lane_by_lane([](u16 a) { return canonical(static_cast<float>(decode_half(a, Type::f16, false))); });
  return {d.compute(Type::f32, handler, {value}), Type::f32};
}

s64 lowest_of(Type type) { return is_signed(type) ? static_cast<s64>(~u64{0} << (bits_of(type) - 1)) : 0; }
u64 highest_of(Type type) { return ~u64{0} >> (64 - bits_of(type) + (is_signed(type) ? 1 : 0)); }

/// `clamp` takes a value and the bounds of the statement's type, and gives 64 bits.
void assign_clamped(Decoder& d, Handler clamp, Slot value) {
  const Type to = d.type();
  const Slot clamped = d.compute(
      Type::b64, clamp, {value, d.constant(Type::b64, lowest_of(to)), d.constant(Type::b64, highest_of(to))});
  d.assign(to, bytes_of(to) == 8 ? copy_of(to) : low_half(), {clamped});
}

void integer_to_integer(Decoder& d, Register from) {
  const Type to = d.type();
  if (d.take("sat")) {
    const Handler clamp = for_integer(from.type, []<class T>(T) {
      return lane_by_lane([](T a, s64 lowest, u64 highest) {
        return static_cast<u64>(std::clamp<__int128_t>(a, lowest, highest));
      });
    });
    return assign_clamped(d, clamp, from.slot);
  }
  Handler handler = copy_of(to);
  if (width_of(from.type) != width_of(to))
    handler = bytes_of(to) == 8 ? widen(is_signed(from.type)) : low_half();
  // A result of 8 or 16 bits is extended to the width of its register.
  if (bytes_of(to) < bytes_of(d.declared_type(d.operand(0))) && bytes_of(to) < 4) {
    from.slot = d.extend(d.compute(to, handler, {from.slot}), to);
    handler = copy_of(to);
  }
  d.assign(to, handler, {from.slot});
}

/// Nothing without `.rni` or one of its kin.
std::optional<Slot> round_to_integer(Decoder& d, Register value) {
  const auto rounding = d.take_any({"rni", "rzi", "rmi", "rpi"});
  if (!rounding) return std::nullopt;
  const Handler handler = for_float(value.type, [&]<class T>(T) {
    return std::array{vectorised([](T a) { return canonical(std::nearbyint(a)); }),
                      vectorised([](T a) { return canonical(std::trunc(a)); }),
                      vectorised([](T a) { return canonical(std::floor(a)); }),
                      vectorised([](T a) { return canonical(std::ceil(a)); })}[*rounding];
  });
  return d.compute(value.type, handler, {value.slot});
}

void float_to_integer(Decoder& d, Register from) {
  d.take("sat");
  const std::optional<Slot> whole = round_to_integer(d, from);
  if (!whole) throw PtxError{"it needs an integer rounding modifier"};
  const Handler clamp = for_float(from.type, []<class T>(T) {
    return lane_by_lane([](T a, s64 lowest, u64 highest, Modes modes) -> u64 {
      if (std::isnan(a)) {
        const bool gives_top_bit = sizeof(T) == 8 || bytes_of(modes.type) == 8;
        return gives_top_bit ? static_cast<u64>(lowest) | (is_signed(modes.type) ? 0 : highest / 2 + 1) : 0;
      }
      if (a >= static_cast<T>(highest)) return highest;
      if (a <= static_cast<T>(lowest)) return lowest;
      return a < 0 ? static_cast<u64>(static_cast<s64>(a)) : static_cast<u64>(a);
    });
  });
  assign_clamped(d, clamp, *whole);
}

template <class To>
Handler cast_to(Type from) {
  if (float_types.has(from)) {
    return for_float(from, []<class T>(T) { return vectorised([](T a) { return static_cast<To>(a); }); });
  }
  // Some compilers' code for unsigned sources gives -0 for 0 when rounding down.
  return for_integer(from, []<class T>(T) {
    return vectorised(
        [](T a) { return std::is_signed_v<T> ? static_cast<To>(a) : std::abs(static_cast<To>(a)); });
  });
}

/// A `double` that rounds to a small type as `value` does.
Slot to_double(Decoder& d, Register value) {
  if (bytes_of(value.type) < 8 || value.type == Type::f64)
    return d.compute(Type::f64, cast_to<double>(value.type), {value.slot});
  const Handler handler = lane_by_lane([](u64 a, u32 with_sign) {
    const double high =
        with_sign != 0 ? static_cast<double>(static_cast<s32>(a >> 32)) : static_cast<double>(a >> 32);
    return sum_for_rounding(high * 0x1p32, static_cast<u32>(a));
  });
  return d.compute(Type::f64, handler, {value.slot, d.constant(Type::u32, is_signed(value.type) ? 1 : 0)});
}

void to_half(Decoder& d, Register value, Type from) {
  std::vector<Slot> parts{d.constant(Type::f64, 0), to_double(d, value)};
  if (is_pair(d.type())) parts = {parts[1], to_double(d, read_source(d, 2, from))};
  d.modes().variant = from == Type::f64 ? 1 : 0;
  d.modes().relu = d.take("relu");
  d.modes().finite = d.take("satfinite");
  d.modes().flush = false;  // It concerns `f32` alone.
  const Handler handler = lane_by_lane([](double high, double low, Modes modes) {
    if (modes.variant != 0 && std::isnan(low)) return narrow_nan(low, modes.type);
    return (is_pair(modes.type) ? encode_small(high, modes) << 16 : 0) | encode_small(low, modes);
  });
  d.assign(d.type(), handler, parts);
}

void decode_cvt(Decoder& d) {
  const Type to = d.type();
  const Type from = d.take_type(integers | float_types | halves);
  d.modes().flush = (to == Type::f32 || from == Type::f32) && d.take("ftz");
  Register value = read_source(d, 1, from);
  if (integers.has(to)) return integers.has(from) ? integer_to_integer(d, value) : float_to_integer(d, value);

  d.modes().saturate = d.take("sat");
  if (to == from) value.slot = round_to_integer(d, value).value_or(value.slot);
  take_rounding(d);
  if (half_types.has(to)) return to_half(d, value, from);
  d.modes().flush &= to == Type::f32;
  if (from == Type::f32 && d.modes().flush) {
    return assign_float(d, to, vectorised([](float a) { return canonical(a); }), {value.slot});
  }
  assign_float(d, to, to == Type::f32 ? cast_to<float>(value.type) : cast_to<double>(value.type),
               {value.slot});
}

void decode_cvt_to_tf32(Decoder& d) {
  d.take_one({"rna"});
  const Handler handler = lane_by_lane([](float a) {
    constexpr u32 dropped = 0x1FFF;
    return (std::bit_cast<u32>(a) + (std::isnan(a) ? 0 : dropped / 2 + 1)) & ~dropped;
  });
  d.assign(Type::tf32, handler, {d.source(1, d.take_type(TypeSet{Type::f32}))});
}

constexpr auto conversion_table = std::to_array<Opcode>({
    {"cvt", integers | float_types | half_types, decode_cvt},
    {"cvt", TypeSet{Type::tf32}, decode_cvt_to_tf32},
});

}  // namespace

std::span<const Opcode> conversion_opcodes() { return conversion_table; }

}  // namespace hotgraph::ptx
