#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "compiler/ir/plan.hpp"

// Algorithms on the directed acyclic graphs of the IR.

namespace hotgraph::ir {

/// Drops each edge that repeats an earlier one or that a longer path implies. Every edge must run from a
/// lower to a higher node. The result is sorted by `to`, then `from`. Memory is linear in the graph's size.
[[nodiscard]] std::vector<Edge> remove_redundant_edges(std::vector<Edge> edges);

/// Answers whether the edges of a plan's schedule order two ops. The plan must outlive it.
class Reachability {
 public:
  explicit Reachability(const Plan& plan);
  Reachability(const Reachability&) = delete;
  Reachability& operator=(const Reachability&) = delete;
  ~Reachability();

  /// Whether `later` never starts before `earlier` has ended. They may be in different child graphs or
  /// bodies, but neither may hold the other. Two bodies of one conditional never both run, which counts as
  /// well.
  [[nodiscard]] bool follows(OpIndex later, OpIndex earlier) const;

  /// The ops are covered with paths, along each of which they run in the order of their indices.
  [[nodiscard]] std::uint32_t path_of(OpIndex op) const { return paths_[op]; }

 private:
  struct Shortcuts;

  const Plan& plan_;
  std::vector<std::uint32_t> paths_;
  std::unique_ptr<Shortcuts> shortcuts_;
};

}  // namespace hotgraph::ir
