#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "hotgraph/error.hpp"
#include "runtime/api/backend.hpp"

namespace hotgraph::runtime {

/// The base of every backend's executable. It keeps a host copy of the ops, since an instantiated graph
/// cannot be read back, and rolls an update back when part of it fails.
class ShadowExecutable : public Executable {
 public:
  [[nodiscard]] const OpGraph& graph() const final { return graph_; }
  std::optional<Reinstantiation> update(std::span<OpChange> changes,
                                        std::span<ArgumentChange> arguments) override;
  void rename(OpIndex index, std::string name) final;

 protected:
  /// Throws `InputError` for a graph that breaks the rules of ops.hpp.
  explicit ShadowExecutable(OpGraph graph);

  /// To be called for each launch.
  void count_launch() noexcept { ++launches_; }
  /// For a destructor that must keep the ops alive.
  [[nodiscard]] OpGraph take_graph() noexcept { return std::move(graph_); }

 private:
  /// The op at `index` is about to drop a resource, which must stay alive until the queued launches finish.
  /// Called at most once for each op between two launches.
  virtual void retire(OpIndex index) = 0;
  /// Updates the device's graph to the op that is now at `index`. A rollback calls it too.
  virtual void apply(OpIndex index) = 0;
  /// The same, for an enabled kernel op that differs in its arguments alone.
  virtual void apply_arguments(OpIndex index) { apply(index); }
  /// Makes later failures of the op at `index` carry its present name.
  virtual void renamed(OpIndex index) = 0;
  /// Ends a series of `apply` calls.
  virtual std::optional<Reinstantiation> commit() { return std::nullopt; }
  /// The rollback threw, so the device's graph is in an unknown state. `cause` is already marked fatal.
  virtual void undo_failed(const Error& /*cause*/) {}

  void check(const OpChange& change) const;
  void check(const ArgumentChange& change) const;
  void retire_superseded(const OpChange& change);
  void undo(std::span<OpChange> changes, std::span<ArgumentChange> arguments, Error& cause);

  OpGraph graph_;
  std::uint64_t launches_ = 1;  // Instantiation hands the ops to the device, as a launch does.
  std::vector<std::uint64_t> retired_at_;
};

}  // namespace hotgraph::runtime
