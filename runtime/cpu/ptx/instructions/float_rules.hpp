#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "runtime/cpu/ptx/instructions/decoder.hpp"
#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/machine/code.hpp"

// What all floating-point instructions share: NaNs, denormals, saturation and rounding.

namespace hotgraph::ptx {

/// A GPU's `f32` arithmetic gives one NaN only. Its `f64` arithmetic passes payloads on, as the host's does.
template <class T>
[[nodiscard]] inline T canonical(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::isnan(value) ? std::bit_cast<float>(0x7FFFFFFFU) : value;
  } else {
    return value;
  }
}

template <class T>
[[nodiscard]] inline T flush_denormal(T value) {
  return std::abs(value) < std::numeric_limits<T>::min() ? std::copysign(T{0}, value) : value;
}

/// Into 0 to 1; NaN becomes 0.
template <class T>
[[nodiscard]] inline T saturate_unit(T value) {
  return value > 0 ? (value < 1 ? value : 1) : 0;
}

/// Ignores one NaN, and puts -0 below +0.
template <bool Greatest, class T>
[[nodiscard]] inline T extreme(T a, T b) {
  const auto a_bits = std::bit_cast<Cell<T>>(a);
  const auto b_bits = std::bit_cast<Cell<T>>(b);
  const T tie = std::bit_cast<T>(Greatest ? a_bits & b_bits : a_bits | b_bits);
  const T ordered = a == b ? tie : (Greatest ? a > b : a < b) ? a : b;
  return std::isnan(b) ? a : ordered;
}

/// Sets the decoder's rounding from `.rn`, `.rz`, `.rm` or `.rp`, and returns whether one was there.
bool take_rounding(Decoder& decoder);

/// `value`, with denormals as zeros when the decoder has `.ftz`.
[[nodiscard]] Slot flushed(Decoder& decoder, Slot value, Type type);

/// Emits `handler` under the decoder's rounding, then its `.ftz` and `.sat`, into the first operand.
void assign_float(Decoder& decoder, Type type, Handler handler, const std::vector<Slot>& sources);

// `f16` and `bf16`, by way of `double`. A pair type stands for the type of its halves.

[[nodiscard]] double decode_half(std::uint16_t bits, Type type, bool flush);

/// Rounds to `modes.type`, with its rounding, `.ftz`, `.sat` and `.relu`.
[[nodiscard]] std::uint32_t encode_small(double value, Modes modes);

/// What a NaN from an `f64` register becomes: it alone keeps its sign and payload.
[[nodiscard]] std::uint32_t narrow_nan(double nan, Type type);

/// `a + b` with an odd last bit when it is inexact, so that rounding it again to a small type is still right.
[[nodiscard]] double sum_for_rounding(double a, double b);

}  // namespace hotgraph::ptx
