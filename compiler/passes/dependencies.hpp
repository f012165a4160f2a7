#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/ir/linear.hpp"
#include "compiler/ir/plan.hpp"

namespace hotgraph::passes {

/// A buffer, or something else that nodes take turns at. Its kind is the reason for the edges that it causes.
using Resource = std::pair<ir::EdgeReason, std::uint32_t>;

struct Access {
  Resource resource;
  bool writes{};
  std::optional<ir::Rows> rows{};  ///< Nothing for all of it.

  friend bool operator==(const Access&, const Access&) = default;
};

/// Says what the leaves of one plan touch, in terms that hold for every value of the params.
class AccessFinder {
 public:
  explicit AccessFinder(const ir::Plan& plan);

  [[nodiscard]] std::vector<Access> accesses_of(const ir::Node& leaf);

 private:
  const ir::Plan& plan_;
  ir::Linearizer linearizer_;
  bool has_indirect_accesses_;
};

/// The edges that make a launch give the result of running the nodes top to bottom, for every value of
/// the params. Sorted by `to`, and none is redundant. Expects every leaf to be lowered.
[[nodiscard]] std::vector<ir::Edge> infer_edges(const ir::Plan& plan);
/// Only those that do not come from what nodes touch: `after`, barriers, and the steps of control flow.
[[nodiscard]] std::vector<ir::Edge> infer_control_edges(const ir::Plan& plan);

/// Whether two versions of a leaf need the same edges for certain.
[[nodiscard]] bool need_same_edges(const ir::Node& a, const ir::Node& b);

}  // namespace hotgraph::passes
