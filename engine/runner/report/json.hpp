#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hotgraph/array.hpp"
#include "hotgraph/reports.hpp"
#include "hotgraph/value.hpp"

namespace hotgraph::runner {

/// JSON as text, on one line. A document model would hold every float as a double, and could not spell an
/// `f32` in its shortest form.
class Json {
 public:
  Json(std::nullptr_t) : text_("null") {}
  /// What JSON has no number for becomes a string.
  Json(Value value);
  template <std::integral T>
  Json(T number) : text_(std::same_as<T, bool> ? to_string(Value{number != 0}) : std::to_string(number)) {}
  /// Invalid UTF-8 becomes U+FFFD.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view{text}) {}
  Json(const char* text) : Json(std::string_view{text}) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json(nullptr)) {}

  /// `text` is JSON already.
  [[nodiscard]] static Json verbatim(std::string text);
  [[nodiscard]] static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  template <class Items, class Convert = std::identity>
  [[nodiscard]] static Json list(const Items& items, Convert convert = {}) {
    Json result = verbatim("[]");
    for (const auto& item : items) result.push(convert(item));
    return result;
  }

  /// Extends an object.
  Json& add(std::string_view key, const Json& value);
  /// Extends a list.
  Json& push(const Json& item);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Json& insert_last(std::initializer_list<std::string_view> parts);

  std::string text_;
};

[[nodiscard]] Json to_json(const Stats& stats);
[[nodiscard]] Json to_json(const UpdateReport& report);
[[nodiscard]] Json to_json(const NodeInfo& node);
[[nodiscard]] Json to_json(const EdgeInfo& edge);
[[nodiscard]] Json to_json(const Description& description);
[[nodiscard]] Json to_json(const std::vector<Diagnostic>& diagnostics);

/// An object with `type` and `shape`. `structure` may be null.
[[nodiscard]] Json layout_json(ElementType type, const Shape& shape, const StructType* structure);

/// The layout and `values`, which read back exactly; for a large array `min`, `max` and `mean` instead.
[[nodiscard]] Json to_json(const Array& array);

}  // namespace hotgraph::runner
