#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace hotgraph {

enum class ElementType : std::uint8_t {
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f8e4m3,
  f8e5m2,
  f16,
  bf16,
  f32,
  f64,
  c64,
  c128
};

/// The bits of an `f8e4m3` element: PyTorch's `float8_e4m3fn`, which goes up to 448 and has no infinity.
struct Float8E4M3 {
  std::uint8_t bits{};
};
/// The bits of an `f8e5m2` element: PyTorch's `float8_e5m2`, which is the upper byte of an `f16`.
struct Float8E5M2 {
  std::uint8_t bits{};
};
/// The bits of an `f16` element.
struct Half {
  std::uint16_t bits{};
};
/// The bits of a `bf16` element.
struct BFloat16 {
  std::uint16_t bits{};
};

[[nodiscard]] std::size_t size_of(ElementType type) noexcept;
[[nodiscard]] std::string_view to_string(ElementType type) noexcept;
/// Takes the format's names (`f32`) and NumPy's (`float32`).
[[nodiscard]] std::optional<ElementType> parse_element_type(std::string_view name) noexcept;
[[nodiscard]] constexpr bool is_integer(ElementType type) noexcept { return type <= ElementType::u64; }
[[nodiscard]] constexpr bool is_complex(ElementType type) noexcept { return type >= ElementType::c64; }
[[nodiscard]] constexpr bool is_float8(ElementType type) noexcept {
  return type == ElementType::f8e4m3 || type == ElementType::f8e5m2;
}

namespace detail {
template <class T>
constexpr std::optional<ElementType> find_element_type() {
  using enum ElementType;
  if constexpr (std::integral<T> && !std::same_as<T, bool>) {
    if constexpr (sizeof(T) == 1) return std::is_signed_v<T> ? i8 : u8;
    if constexpr (sizeof(T) == 2) return std::is_signed_v<T> ? i16 : u16;
    if constexpr (sizeof(T) == 4) return std::is_signed_v<T> ? i32 : u32;
    if constexpr (sizeof(T) == 8) return std::is_signed_v<T> ? i64 : u64;
  }
  if constexpr (std::same_as<T, Float8E4M3>) return f8e4m3;
  if constexpr (std::same_as<T, Float8E5M2>) return f8e5m2;
  if constexpr (std::same_as<T, Half>) return f16;
  if constexpr (std::same_as<T, BFloat16>) return bf16;
  if constexpr (std::same_as<T, float>) return f32;
  if constexpr (std::same_as<T, double>) return f64;
  if constexpr (std::same_as<T, std::complex<float>>) return c64;
  if constexpr (std::same_as<T, std::complex<double>>) return c128;
  return std::nullopt;
}
}  // namespace detail

/// A C++ type that a buffer can hold.
template <class T>
concept Element = detail::find_element_type<std::remove_cv_t<T>>()
.has_value();

template <Element T>
inline constexpr ElementType element_type_of = *detail::find_element_type<std::remove_cv_t<T>>();

/// The size of each axis, outermost first (row-major).
using Shape = std::vector<std::int64_t>;

[[nodiscard]] std::int64_t element_count(const Shape& shape) noexcept;
/// Formats as `[2, 3]`.
[[nodiscard]] std::string to_string(const Shape& shape);

enum class MemoryKind : std::uint8_t { device, pinned, managed };
[[nodiscard]] std::string_view to_string(MemoryKind kind) noexcept;

/// Where a `prefetch` node sends managed memory.
enum class Location : std::uint8_t { device, host };

/// What one launch of a kernel takes of a GPU.
struct KernelUsage {
  std::uint32_t registers{};   ///< For each thread.
  std::size_t local_bytes{};   ///< For each thread: its stack and spilled registers.
  std::size_t shared_bytes{};  ///< For each block, static and dynamic.
  double occupancy{};          ///< The share of a multiprocessor's warps that can be resident, from 0 to 1.
  double waves{};              ///< The grid's blocks, over as many as the GPU can hold at once.
};

struct Dim3 {
  std::uint32_t x{1};
  std::uint32_t y{1};
  std::uint32_t z{1};

  [[nodiscard]] constexpr std::uint64_t volume() const noexcept { return std::uint64_t{x} * y * z; }
  friend constexpr bool operator==(const Dim3&, const Dim3&) = default;
};

/// Your `CUstream` or `cudaStream_t`. A default stream (null, `legacy()` or `per_thread()`) means that of the
/// context that is current when the call is made.
struct Stream {
  void* native{};

  [[nodiscard]] static Stream legacy() noexcept { return {reinterpret_cast<void*>(0x1)}; }
  [[nodiscard]] static Stream per_thread() noexcept { return {reinterpret_cast<void*>(0x2)}; }
  [[nodiscard]] bool is_default() const noexcept { return reinterpret_cast<std::uintptr_t>(native) <= 0x2; }
};

}  // namespace hotgraph
