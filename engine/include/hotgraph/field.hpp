#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "hotgraph/types.hpp"
#include "hotgraph/value.hpp"

namespace hotgraph {

class Field;
/// The entries of a YAML map: `{{"src", "a"}, {"alpha", 0.5}}`.
using Entries = std::vector<std::pair<std::string, Field>>;

/// A YAML value written in C++: a number, an expression (`"n / 2"`), a list (`{16, 16}`) or a map. A
/// default-constructed field is *unset*, as if its key were omitted. `nullptr` is YAML's `null`.
class Field {
 public:
  enum class Kind : std::uint8_t { unset, null, scalar, list, map };

  Field() = default;
  Field(std::nullptr_t) : kind_(Kind::null) {}
  Field(Value value) : Field(to_string(value)) {}
  template <class T>
  requires std::is_arithmetic_v<T> Field(T number) : Field(Value{number}) {}
  Field(std::string text) : kind_(Kind::scalar), text_(std::move(text)) {}
  Field(const char* text) : Field(std::string{text}) {}
  Field(std::string_view text) : Field(std::string{text}) {}
  Field(const std::filesystem::path& path) : Field(path.string()) {}
  Field(ElementType type) : Field(to_string(type)) {}
  Field(MemoryKind kind) : Field(to_string(kind)) {}
  Field(Dim3 size) : kind_(Kind::list), items_{size.x, size.y, size.z} {}
  Field(std::initializer_list<Field> items) : kind_(Kind::list), items_(items) {}
  template <class T>
  Field(const std::vector<T>& items) : kind_(Kind::list), items_(items.begin(), items.end()) {}

  /// Builds a map, leaving out the entries that are unset.
  [[nodiscard]] static Field map(Entries entries);
  /// A typed scalar, `{f32: value}`, for a struct member or kernel parameter whose C++ type is unknown.
  [[nodiscard]] static Field tagged(ElementType type, Field value);
  /// Parses YAML or JSON text. Throws `PipelineError`.
  [[nodiscard]] static Field parse(std::string_view yaml);

  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  [[nodiscard]] bool is_set() const noexcept { return kind_ != Kind::unset; }
  [[nodiscard]] const std::string& text() const noexcept { return text_; }
  /// Evaluates a constant expression, such as `3` or `2**20`. Throws `InputError` for anything else.
  [[nodiscard]] Value value() const;
  /// A list's items, or a map's values.
  [[nodiscard]] const std::vector<Field>& items() const noexcept { return items_; }
  [[nodiscard]] const std::vector<std::string>& keys() const noexcept { return keys_; }
  /// Looks up a key in a map. Returns an unset field if it is missing.
  [[nodiscard]] const Field& at(std::string_view key) const;

  bool operator==(const Field& other) const;

 private:
  Kind kind_ = Kind::unset;
  std::string text_;
  std::vector<Field> items_;
  std::vector<std::string> keys_;
};

/// Formats as one line of YAML, such as `{block: [16, 16]}`.
[[nodiscard]] std::string to_string(const Field& field);

}  // namespace hotgraph
