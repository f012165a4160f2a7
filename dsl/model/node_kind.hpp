#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "dsl/model/node.hpp"

namespace hotgraph::dsl {

/// The keys of one sort of map. The JSON Schema has a definition of the same name for each.
class FieldTable {
 public:
  using Keys = std::initializer_list<std::string_view>;
  static constexpr std::size_t capacity = 16;

  constexpr FieldTable(std::string_view name, Keys required, Keys optional, Keys shared = {})
      : name_(name), required_(required.size()) {
    for (const Keys& group : {required, optional, shared}) {
      for (const std::string_view key : group) keys_.at(size_++) = key;
    }
  }

  /// Also what messages call such a map.
  [[nodiscard]] constexpr std::string_view name() const { return name_; }
  /// The required ones come first. A node's very first is its kind.
  [[nodiscard]] constexpr std::span<const std::string_view> keys() const { return {keys_.data(), size_}; }
  [[nodiscard]] constexpr std::span<const std::string_view> required() const {
    return keys().first(required_);
  }
  /// The number of keys when `key` is not one of them.
  [[nodiscard]] constexpr std::size_t index_of(std::string_view key) const {
    return static_cast<std::size_t>(std::ranges::find(keys(), key) - keys().begin());
  }
  [[nodiscard]] constexpr bool has(std::string_view key) const { return index_of(key) < size_; }

 private:
  std::string_view name_;
  std::array<std::string_view, capacity> keys_{};
  std::size_t size_ = 0;
  std::size_t required_;
};

/// The keys of a kind of node, with the three that every node has.
constexpr FieldTable node_fields(std::string_view name, FieldTable::Keys required,
                                 FieldTable::Keys optional = {}) {
  return {name, required, optional, {"id", "after", "enabled"}};
}

class Fields;
struct Reader;

/// What the reader needs to know of a kind of node. The compiler supplies the list of them.
struct NodeKind {
  enum class Role : std::uint8_t {
    light_work,      ///< A kernel, copy or fill: so little to the driver that a loop of them is unrolled.
    heavy_work,      ///< Any other work on the device, such as a library call.
    host_side,       ///< A host or event node, which CUDA forbids in the body of a conditional node.
    device_control,  ///< Holds nodes in the bodies of conditional nodes.
    expansion,       ///< Holds nodes that are expanded when the graph is built.
  };

  Role role;
  FieldTable fields;
  /// The keys of the map under the kind key, for a kind such as `memcpy: {from: a, to: b}`.
  std::optional<FieldTable> operation;
  /// Gets the fields of `operation` if there is one, and otherwise those of the node.
  std::shared_ptr<const NodeBody> (*read)(const Reader&, const Fields&);

  /// `kernel`, `graph`, `while`, ...
  [[nodiscard]] std::string_view key() const { return fields.keys().front(); }
};

/// Null when `key` names none of `kinds`.
[[nodiscard]] inline const NodeKind* find_kind(std::span<const NodeKind> kinds, std::string_view key) {
  const auto found = std::ranges::find(kinds, key, &NodeKind::key);
  return found == kinds.end() ? nullptr : &*found;
}

/// Whether a node's `key` holds further nodes.
constexpr bool holds_nodes(std::string_view key) {
  return key == "nodes" || key == "then" || key == "else" || key == "cases";
}

}  // namespace hotgraph::dsl
