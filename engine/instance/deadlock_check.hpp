#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/api/channel.hpp"

namespace hotgraph::detail {

struct NodeMessage {
  std::string node;
  runtime::Message message;
};

struct Mismatch {
  std::string node;
  std::string problem;
};

/// Plays one launch through, given each rank's messages in order. Finds the first message whose partner has
/// another size, type or kind, or never comes. A send counts as waiting for its receive, as a long one does.
[[nodiscard]] std::optional<Mismatch> find_mismatch(const std::vector<std::vector<NodeMessage>>& ranks);

}  // namespace hotgraph::detail
