#include <algorithm>
#include <cmath>
#include <limits>

#include "hotgraph/array.hpp"

namespace hotgraph {
namespace {

constexpr std::uint8_t float8_sign = 0x80;
constexpr std::uint8_t float8_nan = 0x7F;

/// Rounds to a format whose least normal number is 2^`least_exponent`. What is too large gets the bits
/// `overflow`, which follow those of the largest finite number.
std::uint8_t encode_float8(double value, int fraction_bits, int least_exponent, std::uint8_t overflow) {
  if (std::isnan(value)) return float8_nan;
  const double size = std::min(std::abs(value), 0x1p20);
  const int exponent = size == 0 ? least_exponent : std::max(std::ilogb(size), least_exponent);
  const double units = std::ldexp(size, fraction_bits - exponent);
  const auto whole = static_cast<int>(units);
  const bool rounds_up = units - whole > 0.5 || (units - whole == 0.5 && whole % 2 == 1);
  // The leading one of a normal number, and a carry out of the fraction, add to the exponent.
  const int bits = ((exponent - least_exponent) << fraction_bits) + whole + (rounds_up ? 1 : 0);
  return static_cast<std::uint8_t>(std::min<int>(bits, overflow) | (std::signbit(value) ? float8_sign : 0));
}

}  // namespace

Float8E4M3 to_float8_e4m3(double value) noexcept { return {encode_float8(value, 3, -6, float8_nan)}; }

Float8E5M2 to_float8_e5m2(double value) noexcept { return {encode_float8(value, 2, -14, 0x7C)}; }

float to_float(Float8E4M3 value) noexcept {
  const int magnitude = value.bits & ~float8_sign;
  if (magnitude == float8_nan) return std::numeric_limits<float>::quiet_NaN();
  // As an f16, whose exponent's bias is 8 more.
  return to_float(Half{static_cast<std::uint16_t>((value.bits & float8_sign) << 8 | magnitude << 7)}) *
         0x1p8F;
}

float to_float(Float8E5M2 value) noexcept {
  return to_float(Half{static_cast<std::uint16_t>(value.bits << 8)});
}

}  // namespace hotgraph
