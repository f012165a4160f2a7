#pragma once

#include <cstddef>
#include <vector>

#include "hotgraph/struct_type.hpp"
#include "hotgraph/types.hpp"
#include "hotgraph/value.hpp"

namespace hotgraph {

/// A row-major array in host memory, whose element type is known only at run time.
struct Array {
  ElementType type{ElementType::f32};
  Shape shape{};
  std::vector<std::byte> bytes{};
  std::shared_ptr<const StructType> structure{};  ///< Set if the bytes along the last axis are a struct.

  [[nodiscard]] std::size_t size() const noexcept { return bytes.size() / size_of(type); }
};

/// Reads one element: an int for an integer type, a float otherwise. A complex element gives its real part.
[[nodiscard]] Value load_element(ElementType type, const std::byte* element) noexcept;

/// Writes one element, rounding floats to nearest; a complex element gets `value` as its real part.
/// Returns false, and writes nothing, for a fraction in an integer type or a number out of range.
[[nodiscard]] bool store_element(ElementType type, Value value, std::byte* element) noexcept;

/// `f32` for `c64`, `f64` for `c128`, and any other type itself.
[[nodiscard]] constexpr ElementType part_type(ElementType type) noexcept {
  if (type == ElementType::c64) return ElementType::f32;
  return type == ElementType::c128 ? ElementType::f64 : type;
}

/// These round to nearest, ties to even. An overflow gives an infinity, or NaN in `f8e4m3`, which has none.
[[nodiscard]] Float8E4M3 to_float8_e4m3(double value) noexcept;
[[nodiscard]] Float8E5M2 to_float8_e5m2(double value) noexcept;
[[nodiscard]] Half to_half(double value) noexcept;
[[nodiscard]] BFloat16 to_bfloat16(double value) noexcept;
[[nodiscard]] float to_float(Float8E4M3 value) noexcept;
[[nodiscard]] float to_float(Float8E5M2 value) noexcept;
[[nodiscard]] float to_float(Half value) noexcept;
[[nodiscard]] float to_float(BFloat16 value) noexcept;

}  // namespace hotgraph
