#pragma once

#include <string>

#include "dsl/model/node.hpp"
#include "hotgraph/reports.hpp"
#include "hotgraph/transaction.hpp"

namespace hotgraph::detail {

/// What a node view works on: a pipeline or a live graph. Each call throws `InputError` when there is no such
/// node.
class NodeOwner {
 public:
  virtual ~NodeOwner() = default;

  [[nodiscard]] virtual dsl::NodePtr find_node(const std::string& path) = 0;
  [[nodiscard]] virtual Field current_fields(const std::string& path) = 0;
  [[nodiscard]] virtual bool is_enabled(const std::string& path) = 0;
  virtual UpdateReport apply(const Changes& changes, UpdateOptions options) = 0;
};

}  // namespace hotgraph::detail
