#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "compiler/ir/dag.hpp"
#include "compiler/passes/dependencies.hpp"
#include "compiler/passes/hazards.hpp"

namespace hotgraph::passes {

/// Shows that a live graph's edges still order an edited leaf against every node that it conflicts with, at a
/// cost that depends on those nodes and not on the size of the plan. Making one takes linear time.
class DependencyIndex {
 public:
  /// The plan must outlive it, and its ops must not be reordered.
  explicit DependencyIndex(const ir::Plan& plan);

  /// Tells it that the leaf `id` of the plan has replaced `before`.
  void replace(ir::NodeId id, const ir::Node& before);

  /// Whether the edges suit that leaf, given that they suited `before`. False may also mean that it cannot
  /// tell. All of an update's calls to `replace` come first.
  [[nodiscard]] bool is_ordered(ir::NodeId id, const ir::Node& before);

  /// The same for every leaf and all that it touches.
  [[nodiscard]] bool is_all_ordered();

  /// Whether so many edits have left their traces in it that it should be made anew.
  [[nodiscard]] bool is_worn() const { return edits_ > plan_.nodes.size() + 1024; }

 private:
  /// Nodes by path, and then in order. Each stands under the paths of its first op and its last, which can
  /// differ once the edges are those of an earlier plan.
  using Users = std::set<std::pair<std::uint32_t, ir::NodeId>>;

  /// The users of one slice, or of a whole resource.
  struct Group {
    Users readers;
    Users writers;
  };

  struct ResourceUse {
    Group all;
    std::map<std::optional<ir::Rows>, std::uint32_t> numbers;  ///< Of its distinct slices, in `groups_`.
    HazardTracker slices;
  };

  [[nodiscard]] std::array<Users::value_type, 2> entries_of(ir::NodeId id) const;
  /// Allows about as much searching as a new plan would cost.
  void renew_allowance() { most_steps_ = reachability_.steps() + 32 * plan_.schedule.owners.size() + 65536; }
  void add(ir::NodeId id);
  void remove(ir::NodeId id, const Access& access);
  [[nodiscard]] bool is_ordered(ir::NodeId id, const Access& access);
  [[nodiscard]] bool is_ordered(ir::NodeId id, const Users& users);

  const ir::Plan& plan_;
  ir::Reachability reachability_;
  AccessFinder finder_;
  std::map<Resource, ResourceUse> resources_;
  std::unordered_map<std::uint32_t, Group> groups_;
  std::uint32_t next_number_ = 0;
  std::size_t edits_ = 0;
  std::size_t most_steps_ = 0;
};

}  // namespace hotgraph::passes
