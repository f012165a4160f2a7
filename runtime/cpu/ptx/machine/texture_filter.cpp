#include "runtime/cpu/ptx/machine/texture_filter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>

namespace hotgraph::ptx {
namespace {

constexpr int whole_weight = 1 << weight_bits;

int times_fraction(int weight, int fraction) { return (weight * fraction + whole_weight / 2) >> weight_bits; }

struct FilteredFormat {
  int precision;
  int least_exponent;  ///< Of a normal number, as `frexp` gives it.
  bool has_denormals;
  std::uint32_t nan;
};

int exponent_in(const FilteredFormat& format, double value) {
  return value == 0 ? format.least_exponent : std::max(std::ilogb(value) + 1, format.least_exponent);
}

/// Each of the two planes is summed in fixed point, four bits finer than its largest texel.
double sum_planes(const FilteredFormat& format, const std::array<double, 8>& values,
                  const FilterWeights& weights) {
  const int bits = format.precision + 4;
  std::array<double, 2> sums{};
  std::array exponents{format.least_exponent, format.least_exponent};
  for (std::size_t corner = 0; corner < 8; ++corner) {
    if (weights.of_corner[corner] != 0)
      exponents[corner / 4] = std::max(exponents[corner / 4], exponent_in(format, values[corner]));
  }
  for (std::size_t corner = 0; corner < 8; ++corner) {
    const int scale = bits - exponents[corner / 4];
    sums[corner / 4] += std::ldexp(std::trunc(std::ldexp(values[corner], scale)) * weights.of_corner[corner],
                                   -scale - weight_bits);
  }
  // The adder that joins them shifts by multiples of four bits.
  const int scale = bits + weight_bits - ((std::max(exponents[0], exponents[1]) + 2) & ~3) + 2;
  return std::ldexp(std::floor(std::ldexp(sums[0], scale)) + std::floor(std::ldexp(sums[1], scale)), -scale);
}

float blend_floats(const FilteredFormat& format, std::array<double, 8> values, const FilterWeights& weights) {
  const auto flush = [&](double value) {
    return !format.has_denormals && std::abs(value) < std::ldexp(0.5, format.least_exponent)
               ? std::copysign(0.0, value)
               : value;
  };
  double not_finite = 0;
  bool are_all_negative = true;
  for (unsigned corner = 0; corner < 8; ++corner) {
    values[corner] = weights.reaches(corner) ? flush(values[corner]) : -0.0;
    if (!std::isfinite(values[corner])) not_finite += values[corner];
    are_all_negative &= std::signbit(values[corner]) || weights.of_corner[corner] == 0;
  }
  if (std::isnan(not_finite)) return std::bit_cast<float>(format.nan);
  if (not_finite != 0) return static_cast<float>(not_finite);
  const double sum = sum_planes(format, values, weights);
  if (sum == 0) return are_all_negative ? -0.0F : 0.0F;
  // Ties go away from zero.
  const int scale =
      format.precision - (format.has_denormals ? exponent_in(format, sum) : std::ilogb(sum) + 1);
  return static_cast<float>(flush(std::ldexp(std::round(std::ldexp(sum, scale)), -scale)));
}

}  // namespace

// The whole weight is split along z, then x, then y, and each split is rounded.
FilterWeights::FilterWeights(const std::array<int, 3>& fractions) {
  for (std::size_t z = 0; z < 2; ++z) {
    const int plane = z == 0 ? whole_weight - fractions[2] : fractions[2];
    const int right = times_fraction(plane, fractions[0]);
    const int first = times_fraction(plane - right, whole_weight - fractions[1]);
    const int last = times_fraction(right, fractions[1]);
    std::ranges::copy(std::array{first, right - last, plane - right - first, last},
                      of_corner.begin() + 4 * z);
  }
  for (unsigned axis = 0; axis < 3; ++axis) axes_between_texels |= fractions[axis] == 0 ? 0 : 1U << axis;
}

float blend(ElementType type, const std::array<double, 8>& values, const FilterWeights& weights) {
  if (type == ElementType::f32) return blend_floats({24, -125, false, 0x7FFFFFFF}, values, weights);
  if (type == ElementType::f16) return blend_floats({11, -13, true, 0x7FFFE000}, values, weights);
  int sum = 0;
  for (std::size_t corner = 0; corner < 8; ++corner)
    sum += static_cast<int>(values[corner]) * weights.of_corner[corner];
  // The result is a normalized integer of 16 bits. From 8 that takes a factor of 65535 / 255, or about 32767
  // / 127.
  if (type == ElementType::u8) return normalize(ElementType::u16, sum + times_fraction(sum, 1));
  if (type == ElementType::i8) return normalize(ElementType::i16, sum + ((sum + 64 + 16 * (sum >> 12)) >> 7));
  return normalize(type, times_fraction(sum, 1));
}

float normalize(ElementType type, double value) {
  const bool is_signed = type == ElementType::i8 || type == ElementType::i16;
  const int largest = (1 << (8 * size_of(type) - (is_signed ? 1 : 0))) - 1;
  return static_cast<float>(std::max(value / largest, -1.0));
}

}  // namespace hotgraph::ptx
