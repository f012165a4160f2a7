#include "runtime/cpu/ptx/instructions/float_rules.hpp"

#include <cfenv>

#include "hotgraph/array.hpp"

namespace hotgraph::ptx {
namespace {

// The arithmetic sits behind a call through a pointer, so the compiler cannot move it out of the mode.
void with_rounding(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr std::array host_modes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(host_modes[static_cast<std::size_t>(instruction.modes.rounding)]);
  instruction.then(warp, instruction, lanes);
  std::fesetround(FE_TONEAREST);
}

Handler flush_of(Type type) {
  return for_float(type, []<class T>(T) { return vectorised([](T a) { return flush_denormal(a); }); });
}

HalfFormat format_of(Type type) {
  return type == Type::f16 || type == Type::f16x2 ? f16_format : bf16_format;
}

}  // namespace

bool take_rounding(Decoder& decoder) {
  const auto rounding = decoder.take_any({"rn", "rz", "rm", "rp"});
  decoder.modes().rounding = static_cast<Rounding>(rounding.value_or(0));
  return rounding.has_value();
}

Slot flushed(Decoder& decoder, Slot value, Type type) {
  return decoder.modes().flush ? decoder.compute(type, flush_of(type), {value}) : value;
}

void assign_float(Decoder& decoder, Type type, Handler handler, const std::vector<Slot>& sources) {
  const Slot target = decoder.destination(decoder.operand(0), type);
  Instruction& instruction = decoder.emit(handler, {target}, sources);
  if (decoder.modes().rounding != Rounding::nearest)
    instruction.then = std::exchange(instruction.run, with_rounding);
  if (decoder.modes().flush) decoder.emit(flush_of(type), {target}, {target});
  if (decoder.modes().saturate) {
    decoder.emit(
        for_float(type, []<class T>(T) { return lane_by_lane([](T a) { return saturate_unit(a); }); }),
        {target}, {target});
  }
}

double decode_half(u16 bits, Type type, bool flush) {
  const HalfFormat format = format_of(type);
  if (flush && (bits & format.infinity()) == 0) bits &= HalfFormat::sign;
  const float value =
      format.fraction_bits == f16_format.fraction_bits ? to_float(Half{bits}) : to_float(BFloat16{bits});
  return std::isnan(value) ? NAN : value;
}

u32 encode_small(double value, Modes modes) {
  const HalfFormat format = format_of(modes.type);
  if (modes.saturate) value = saturate_unit(value);
  if (modes.relu && value <= 0) value = 0;
  const u32 bits = format.encode(value, modes.rounding);
  // Doubled, a value just below the least normal number rounds at full precision.
  if (modes.flush && format.encode(2 * value, modes.rounding) % HalfFormat::sign < 2 * format.least_normal())
    return bits & HalfFormat::sign;
  return modes.finite && bits % HalfFormat::sign == format.infinity() ? bits - 1 : bits;
}

u32 narrow_nan(double nan, Type type) {
  const HalfFormat format = format_of(type);
  const auto payload =
      static_cast<u32>(std::bit_cast<u64>(nan) >> (52 - format.fraction_bits)) % format.least_normal();
  return (std::signbit(nan) ? HalfFormat::sign : 0) | format.infinity() | format.least_normal() / 2 | payload;
}

double sum_for_rounding(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  const double error = (a - (sum - b_part)) + (b - b_part);
  if (!std::isfinite(sum) || error == 0 || std::bit_cast<u64>(sum) % 2 == 1) return sum;
  return std::nextafter(sum, error * INFINITY);
}

}  // namespace hotgraph::ptx
