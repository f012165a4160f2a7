#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "compiler/ir/plan.hpp"

// Algorithms on the directed acyclic graphs of the IR.

namespace hotgraph::ir {

/// Drops each edge that repeats an earlier one or that a longer path implies. Every edge must run from a
/// lower to a higher node. The result is sorted by `to`, then `from`. Memory is linear in the graph's size.
[[nodiscard]] std::vector<Edge> remove_redundant_edges(std::vector<Edge> edges);

/// Answers whether the edges of a plan's schedule order two ops. The plan must outlive it. The search is ours
/// and not Boost's, which can neither stop at its target nor go on later: a node behind a join of N branches
/// would cost N searches of N edges.
class Reachability {
 public:
  explicit Reachability(const Plan& plan);

  /// Whether `later` never starts before `earlier` has ended. They may be in different child graphs or
  /// bodies, but neither may hold the other. Two bodies of one conditional never both run, which counts as
  /// well. Calls in a row with one `later` share a search.
  [[nodiscard]] bool follows(OpIndex later, OpIndex earlier);

  /// The ops are covered with paths, along each of which they run in the order of their indices.
  [[nodiscard]] std::uint32_t path_of(OpIndex op) const { return paths_[op]; }
  /// How many calls there have been, and how many edges they have followed.
  [[nodiscard]] std::size_t steps() const { return steps_; }

 private:
  [[nodiscard]] std::pair<std::uint32_t, OpIndex> place_of(OpIndex op) const { return {paths_[op], op}; }
  [[nodiscard]] bool search(OpIndex later, OpIndex earlier);
  void reach(OpIndex op);

  const Plan& plan_;
  std::vector<std::uint32_t> paths_;
  /// Each op's dependencies, sorted by `place_of`. Along a stretch of a path that no other edge enters, they
  /// lead straight to its start.
  std::vector<std::vector<OpIndex>> shortcuts_;
  std::size_t steps_ = 0;

  // The search in progress, which goes backwards from `origin_`, latest op first.
  OpIndex origin_ = none;
  std::uint64_t search_ = 0;
  std::vector<std::uint64_t> seen_in_;                     ///< By op: the last search that reached it.
  std::vector<std::pair<std::uint64_t, OpIndex>> latest_;  ///< By path: that search, and its latest op there.
  std::vector<OpIndex> frontier_;                          ///< A heap.
};

}  // namespace hotgraph::ir
