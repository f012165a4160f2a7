#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/support/bytes.hpp"

namespace hotgraph::ptx {

// clang-format off
enum class Type : std::uint8_t {
  pred,
  b8, b16, b32, b64,
  u8, u16, u32, u64,
  s8, s16, s32, s64,
  f16, f16x2, bf16, bf16x2, tf32, f32, f64,
  opaque,  ///< Can be declared but not used: `.texref`, `.b128`.
};
// clang-format on

enum class Space : std::uint8_t { generic, global, constant, shared, local, param, reg };

class TypeSet {
 public:
  template <class... Types>
  constexpr explicit TypeSet(Types... types) : bits_((0U | ... | (1U << static_cast<unsigned>(types)))) {}

  [[nodiscard]] constexpr bool has(Type type) const {
    return (bits_ >> static_cast<unsigned>(type) & 1) != 0;
  }
  [[nodiscard]] constexpr bool empty() const { return bits_ == 0; }
  friend constexpr TypeSet operator|(TypeSet left, TypeSet right) {
    left.bits_ |= right.bits_;
    return left;
  }

 private:
  std::uint32_t bits_;
};

inline constexpr TypeSet untyped{};
inline constexpr TypeSet bit_types{Type::b16, Type::b32, Type::b64};
inline constexpr TypeSet signed_types{Type::s16, Type::s32, Type::s64};
inline constexpr TypeSet integer_types = signed_types | TypeSet{Type::u16, Type::u32, Type::u64};
inline constexpr TypeSet byte_types{Type::b8, Type::u8, Type::s8};
inline constexpr TypeSet float_types{Type::f32, Type::f64};
inline constexpr TypeSet half_types{Type::f16, Type::f16x2, Type::bf16, Type::bf16x2};
inline constexpr TypeSet register_types = bit_types | integer_types | float_types;

/// Names come without their dot.
[[nodiscard]] std::optional<Type> parse_type(std::string_view name);
[[nodiscard]] std::optional<Space> parse_space(std::string_view name);
[[nodiscard]] unsigned bytes_of(Type type);
[[nodiscard]] inline unsigned bits_of(Type type) { return 8 * bytes_of(type); }
[[nodiscard]] constexpr bool is_signed(Type type) { return type >= Type::s8 && type <= Type::s64; }
[[nodiscard]] constexpr bool is_pair(Type type) { return type == Type::f16x2 || type == Type::bf16x2; }
/// A number as it was written: an integer, or the bits of an `f32` or `f64`.
struct Literal {
  Type type{Type::b64};
  std::uint64_t bits{};

  [[nodiscard]] std::uint64_t as(Type wanted) const;
};

}  // namespace hotgraph::ptx
