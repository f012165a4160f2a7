#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/position.hpp"

namespace hotgraph::dsl {

struct Tree;
using TreePtr = std::shared_ptr<const Tree>;

/// A YAML value, with aliases and merges resolved. Pipelines built in code and edits to nodes are trees
/// too, so that one reader checks them all.
struct Tree {
  enum class Kind : std::uint8_t { null, scalar, list, map };
  enum class Style : std::uint8_t {
    plain,
    quoted,
    literal,  ///< A `|` block.
    folded,   ///< Any scalar whose lines in the file are not its own.
    flow,     ///< A list or map in brackets.
  };
  struct Entry {
    TreePtr key;
    TreePtr value;
  };

  Kind kind{};
  Style style{};
  Position position{};  ///< For a scalar, where its text starts: past any quote, anchor or block header.
  std::string text{};
  std::vector<TreePtr> items{};
  std::vector<Entry> entries{};  ///< In file order; the keys are distinct scalars.

  /// The value of a map's key, or null.
  [[nodiscard]] TreePtr find(std::string_view key) const;
};

/// Whether two trees say the same, wherever and in whatever style or order of keys they were written.
[[nodiscard]] bool same_value(const Tree& left, const Tree& right);

[[nodiscard]] TreePtr make_null();
[[nodiscard]] TreePtr make_scalar(std::string text);
[[nodiscard]] TreePtr make_list(std::vector<TreePtr> items);
[[nodiscard]] TreePtr make_map(std::vector<Tree::Entry> entries);

}  // namespace hotgraph::dsl
