#include "engine/data/random.hpp"

#include <cmath>
#include <numbers>

#include "hotgraph/array.hpp"

// The standard library's engines cannot jump to element k, and its distributions differ between versions.

namespace hotgraph::data {
namespace {

/// SplitMix64, as published by Steele, Lea and Flood.
std::uint64_t split_mix(std::uint64_t start, std::uint64_t k) {
  std::uint64_t z = start + (k + 1) * 0x9E3779B97F4A7C15U;
  z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
  z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
  return z ^ (z >> 31U);
}

std::uint64_t random_bits(std::uint64_t seed, std::uint64_t k) { return split_mix(split_mix(seed, 0), k); }

double fraction(std::uint64_t bits, unsigned precision) {
  return static_cast<double>(bits >> (64 - precision)) / static_cast<double>(std::uint64_t{1} << precision);
}

}  // namespace

Value random_uniform(std::uint64_t seed, std::uint64_t k, ElementType type) {
  const std::uint64_t bits = random_bits(seed, k);
  switch (part_type(type)) {
    case ElementType::f8e5m2:
      return fraction(bits, 3);
    case ElementType::f8e4m3:
      return fraction(bits, 4);
    case ElementType::bf16:
      return fraction(bits, 8);
    case ElementType::f16:
      return fraction(bits, 11);
    case ElementType::f32:
      return fraction(bits, 24);
    case ElementType::f64:
      return fraction(bits, 53);
    case ElementType::u64:
      return bits >> 1U;
    default:
      return load_element(type, reinterpret_cast<const std::byte*>(&bits));
  }
}

double random_normal(std::uint64_t seed, std::uint64_t k) {
  const double radius = std::sqrt(-2 * std::log(1 - fraction(random_bits(seed, 2 * k), 53)));
  return radius * std::cos(2 * std::numbers::pi * fraction(random_bits(seed, 2 * k + 1), 53));
}

}  // namespace hotgraph::data
