#pragma once

#include <cstdint>

// The one encoder of `f16` and `bf16`. `to_float` in hotgraph/array.hpp is the decoder.
namespace hotgraph {

/// PTX's `.rn`, `.rz`, `.rm` and `.rp`.
enum class Rounding : std::uint8_t { nearest, zero, down, up };

/// A 16-bit float: the sign, then the exponent, then this many bits of fraction.
struct HalfFormat {
  int fraction_bits;

  static constexpr std::uint32_t sign = 0x8000;
  [[nodiscard]] int bias() const { return (1 << (14 - fraction_bits)) - 1; }
  [[nodiscard]] std::uint32_t least_normal() const { return 1U << fraction_bits; }
  [[nodiscard]] std::uint32_t infinity() const { return sign - least_normal(); }

  /// The bits of `value`, rounded once. Every NaN becomes 0x7FFF, as on a GPU.
  [[nodiscard]] std::uint16_t encode(double value, Rounding rounding = Rounding::nearest) const;
};

inline constexpr HalfFormat f16_format{10};
inline constexpr HalfFormat bf16_format{7};

}  // namespace hotgraph
