#include "runtime/support/half.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "hotgraph/array.hpp"

namespace hotgraph {

std::uint16_t HalfFormat::encode(double value, Rounding rounding) const {
  if (std::isnan(value)) return sign - 1;
  const bool negative = std::signbit(value);
  const bool rounds_away = rounding == (negative ? Rounding::down : Rounding::up);
  const double size = std::abs(value);
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<std::uint64_t>(size) >> 52) - 1023, 1 - bias());
  std::uint32_t bits = infinity();
  if (exponent <= bias()) {
    const double units =
        size * std::bit_cast<double>(static_cast<std::uint64_t>(fraction_bits - exponent + 1023) << 52);
    const auto whole = static_cast<std::uint32_t>(units);
    const double rest = units - whole;
    const bool rounds_up = rounding == Rounding::nearest ? rest > 0.5 || (rest == 0.5 && whole % 2 == 1)
                                                         : rest > 0 && rounds_away;
    // The leading one of a normal number, and a carry out of the fraction, add to the exponent.
    bits = (static_cast<std::uint32_t>(exponent + bias() - 1) << fraction_bits) + whole + (rounds_up ? 1 : 0);
  } else if (std::isfinite(size) && rounding != Rounding::nearest && !rounds_away) {
    --bits;  // The largest finite number.
  }
  return static_cast<std::uint16_t>(negative ? bits | sign : bits);
}

Half to_half(double value) noexcept { return {f16_format.encode(value)}; }

BFloat16 to_bfloat16(double value) noexcept { return {bf16_format.encode(value)}; }

float to_float(Half value) noexcept {
  const std::uint32_t sign = (value.bits & 0x8000U) << 16;
  const std::uint32_t magnitude = (value.bits & 0x7FFFU) << 13;
  if ((value.bits & 0x7C00U) == 0x7C00U) return std::bit_cast<float>(sign | magnitude | 0x7F800000U);
  return std::bit_cast<float>(sign | magnitude) * 0x1p112F;
}

float to_float(BFloat16 value) noexcept { return std::bit_cast<float>(std::uint32_t{value.bits} << 16); }

}  // namespace hotgraph
