#pragma once

#include <cstddef>
#include <string_view>

#include "dsl/read/reader.hpp"

namespace hotgraph::dsl {

/// What stands around a node.
struct Enclosure {
  std::size_t nesting{};
  std::string_view device_control{};  ///< The kind of the innermost `if`, `switch`, `repeat` or `while`.

  /// The enclosure of the nodes inside a node of `kind` that stands here.
  [[nodiscard]] Enclosure inside(const NodeKind& kind) const {
    return {nesting + 1, kind.role == NodeKind::Role::device_control ? kind.key() : device_control};
  }
};

/// The nodes of a pipeline or of a graph.
struct GraphBody {
  NodeList nodes{};
  NodeIndex nodes_by_id{};
  Footprint footprint{};
  /// False when it breaks a limit or uses a graph that was left out, so that its footprint means nothing.
  bool is_usable = true;
};

/// Expects that the graphs which the nodes use have been read.
[[nodiscard]] GraphBody read_nodes(const Reader& reader, const Tree& list);

/// Reads `source` as a new version of `original`, which keeps its id, its `after` and its inner nodes.
[[nodiscard]] std::shared_ptr<Node> reread_node(const Reader& reader, Enclosure enclosure,
                                                const Node& original, TreePtr source);

}  // namespace hotgraph::dsl
