#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hotgraph {

/// What a param or an expression holds: an int from -2^63 to 2^64 - 1, a double or a bool.
class Value {
 public:
  enum class Type : std::uint8_t { integer, floating, boolean };

  constexpr Value() = default;
  template <std::integral T>
  constexpr Value(T number)
      : bits_(static_cast<std::int64_t>(number)),
        type_(std::same_as<T, bool> ? Type::boolean : Type::integer),
        is_large_(std::unsigned_integral<T> && bits_ < 0) {}
  template <std::floating_point T>
  constexpr Value(T number)
      : bits_(std::bit_cast<std::int64_t>(static_cast<double>(number))), type_(Type::floating) {}

  [[nodiscard]] constexpr Type type() const noexcept { return type_; }
  [[nodiscard]] constexpr bool is_float() const noexcept { return type_ == Type::floating; }

  [[nodiscard]] constexpr double as_float() const noexcept {
    if (is_large_) return static_cast<double>(static_cast<std::uint64_t>(bits_));
    return is_float() ? std::bit_cast<double>(bits_) : static_cast<double>(bits_);
  }
  /// Whether the value is other than zero.
  [[nodiscard]] constexpr bool as_bool() const noexcept { return is_float() ? as_float() != 0 : bits_ != 0; }
  /// Empty for a float with a fractional part, or a number outside `int64_t`. A bool gives 0 or 1.
  [[nodiscard]] constexpr std::optional<std::int64_t> to_int() const noexcept {
    if (is_large_) return std::nullopt;
    if (!is_float()) return bits_;
    const double number = as_float();
    if (!(number >= -0x1p63 && number < 0x1p63)) return std::nullopt;
    const auto whole = static_cast<std::int64_t>(number);
    return static_cast<double>(whole) == number ? std::optional{whole} : std::nullopt;
  }
  /// Like `to_int`, for `uint64_t`.
  [[nodiscard]] constexpr std::optional<std::uint64_t> to_uint() const noexcept {
    if (is_large_) return static_cast<std::uint64_t>(bits_);
    if (is_float() && as_float() >= 0x1p63 && as_float() < 0x1p64)
      return static_cast<std::uint64_t>(as_float());
    const std::optional<std::int64_t> whole = to_int();
    return whole && *whole >= 0 ? std::optional{static_cast<std::uint64_t>(*whole)} : std::nullopt;
  }
  /// Whether it is an int of 2^63 or more, which only `to_uint` gives exactly.
  [[nodiscard]] constexpr bool is_large() const noexcept { return is_large_; }
  /// Like `to_int`, but throws `InputError` instead of returning nothing.
  [[nodiscard]] std::int64_t as_int() const;

  /// Compares the type and the bits: 1 differs from 1.0, and a NaN equals itself.
  friend constexpr bool operator==(const Value&, const Value&) = default;

 private:
  std::int64_t bits_ = 0;
  Type type_ = Type::integer;
  bool is_large_ = false;
};

/// The shortest text that reads back as the same value: `3`, `3.0`, `1e+30`, `inf`, `true`.
[[nodiscard]] std::string to_string(Value value);
/// `int`, `float` or `bool`.
[[nodiscard]] std::string_view to_string(Value::Type type);

}  // namespace hotgraph
