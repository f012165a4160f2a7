#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "compiler/passes/compilation.hpp"
#include "engine/instance/instance.hpp"
#include "engine/update/routes.hpp"

namespace hotgraph::detail {

/// The difference between the ops of an update and those of the live graph, as it is gathered. It changes
/// nothing until it is applied, and keeps its storage between updates, so that setting a param allocates
/// nothing.
class OpDiff {
 public:
  explicit OpDiff(Optimizer& optimizer) : optimizer_(optimizer) {}

  /// Binds a node of the live instance's own plan again.
  void rebind(Instance& live, ir::NodeId id);
  /// The same for the nodes that read the dirty cells, by the shortest way.
  void rebind_readers(Instance& live, const ir::DirtySet& dirty);
  /// Takes `op` for an op of node `id` if it differs from what that was bound to, and leaves a spare in its
  /// place.
  void offer(const Instance& live, ir::NodeId id, ir::OpIndex index, runtime::Op& op);
  /// Has the chain of a fused op looked at, even if none of its ops differs.
  void touch_chain(ir::OpIndex op) { chained_.push_back(op); }

  /// Makes the device's ops of those of the nodes, as `next` fuses them. Returns why CUDA cannot take them in
  /// place.
  [[nodiscard]] std::optional<passes::RebuildReason> finish(const Instance& live, Instance& next);
  /// As `Executable::update`.
  [[nodiscard]] std::optional<runtime::Reinstantiation> apply(Instance& live);

  /// The paths of the nodes that differ.
  [[nodiscard]] NameList node_names(const ir::Plan& plan);
  [[nodiscard]] std::uint64_t op_count() const { return op_count_; }

  void clear() noexcept;
  /// For when nodes have been edited, or the plan replaced.
  void forget_routes() noexcept { routes_.clear(); }
  void forget_names() noexcept { reported_ = {}; }

 private:
  /// Ops with their indices, followed by spares.
  class ChangeList {
   public:
    [[nodiscard]] runtime::Op& add(ir::OpIndex index);
    [[nodiscard]] std::span<runtime::OpChange> all() { return std::span{changes_}.first(count_); }
    void clear() noexcept;

   private:
    std::vector<runtime::OpChange> changes_;
    std::size_t count_ = 0;
  };

  /// A list of changed nodes that was reported before.
  struct Reported {
    std::vector<ir::NodeId> ids;
    NameList names;
  };

  /// Returns whether the change can go to the optimized executable alone.
  [[nodiscard]] bool stage_broadcast(Instance& live, Route& route);
  void merge_chain(const Instance& live, Instance& next, ir::OpIndex first, ir::OpIndex end);

  Optimizer& optimizer_;
  const Route* broadcast_ = nullptr;  ///< If set, that is the whole difference.
  Broadcast::Values values_;
  ChangeList device_;
  ChangeList parts_;  ///< Of chained ops.
  std::vector<runtime::ArgumentChange> arguments_;
  std::vector<ir::OpIndex> chained_;
  std::vector<ir::NodeId> nodes_;
  std::uint64_t op_count_ = 0;

  std::vector<runtime::Op> node_ops_;
  runtime::Op fused_;
  Routes routes_;
  std::array<Reported, 16> reported_;
};

/// The paths of these nodes, each once.
[[nodiscard]] NameList names_of(const ir::Plan& plan, const std::vector<ir::NodeId>& nodes);

}  // namespace hotgraph::detail
