#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace hotgraph::io {

/// A value of a JSON document. The items of a map or a list follow it as values of their own.
struct JsonValue {
  enum class Kind : std::uint8_t { map, list, text, count, other };

  std::span<const std::string> path{};  ///< The keys that lead to it; an empty one for an item of a list.
  Kind kind{};
  std::string_view text{};
  std::int64_t count{};  ///< A whole number that is not negative.
};

/// Visits each value in order, and builds no tree, so a large document costs little memory. Throws an
/// `InputError` with the cause alone.
void walk_json(std::string_view document, const std::function<void(const JsonValue&)>& visit);

}  // namespace hotgraph::io
