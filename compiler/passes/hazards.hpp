#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/ir/linear.hpp"
#include "compiler/ir/plan.hpp"

namespace hotgraph::passes {

/// Remembers who has touched which rows of one resource, and says whom the next node must follow.
/// Each access takes bounded time on average: one that would take more counts as a write to all of the
/// resource.
class HazardTracker {
 public:
  struct Conflict {
    ir::NodeId with{};
    ir::EdgeReason reason{};
  };

  /// Nodes come in order. Without `rows` the access is to everything. The result may name `node` itself.
  [[nodiscard]] std::vector<Conflict> access(ir::NodeId node, bool writes,
                                             const std::optional<ir::Rows>& rows);

  // These use it as an index instead: of distinct slices, each with a number of the caller's.
  void add(std::uint32_t number, const std::optional<ir::Rows>& rows);
  void remove(std::uint32_t number, const std::optional<ir::Rows>& rows);
  /// The slices that may share a row with `rows`; nothing when there are too many to look at.
  [[nodiscard]] std::optional<std::vector<Conflict>> find(const std::optional<ir::Rows>& rows);

 private:
  struct Entry {
    ir::NodeId node{};
    ir::Linear::Number end{};
  };
  using Entries = std::multimap<ir::Linear::Number, Entry>;

  /// Slices whose bounds are all `base + k * unit` for whole numbers k, which makes them intervals of
  /// integers. The unit is never negative in an enabled node, since it is a share of a slice's length.
  struct Family {
    bool is_everything{};
    ir::Linear base{};
    ir::Linear unit{};
    ir::Linear::Number longest{};
    Entries readers{};
    Entries writers{};
  };

  struct Probe;

  void search(Family& family, bool among_writers, Probe& probe);
  void gather(Probe& probe);
  void insert(ir::NodeId node, const Probe& probe);

  std::vector<Family> families_;
};

}  // namespace hotgraph::passes
