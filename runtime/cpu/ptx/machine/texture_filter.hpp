#pragma once

#include <array>
#include <cstdint>

#include "hotgraph/types.hpp"

// The arithmetic of NVIDIA's linear filter. CUDA documents only that its weights have 8 bits. The rest was
// fitted to the results of an H100, and tests/differential holds it to them.

namespace hotgraph::ptx {

inline constexpr int weight_bits = 8;

/// The weights of the eight texels around a point, in 256ths. Bit 0 of an index steps along x, bit 1 along y
/// and bit 2 along z.
struct FilterWeights {
  /// `fractions` are the point's distances from texel 0, in 256ths.
  explicit FilterWeights(const std::array<int, 3>& fractions);

  /// Whether the texel is read at all. Its weight may still have been rounded to 0.
  [[nodiscard]] bool reaches(unsigned corner) const { return (corner & ~axes_between_texels) == 0; }

  std::array<int, 8> of_corner{};
  unsigned axes_between_texels{};  ///< A bit for each fraction that is not 0.
};

/// Blends texels of `f32` or `f16`, or of integers that are read as normalized floats. `values` are as
/// stored.
[[nodiscard]] float blend(ElementType type, const std::array<double, 8>& values,
                          const FilterWeights& weights);

/// What `read: normalized` makes of one integer.
[[nodiscard]] float normalize(ElementType type, double value);

}  // namespace hotgraph::ptx
