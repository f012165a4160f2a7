#include <algorithm>
#include <map>
#include <set>

#include "compiler/passes/passes.hpp"
#include "runtime/support/sort_unique.hpp"

// The passes that suit a graph's edges to the CUDA driver. They run for every backend, and only add order.

namespace hotgraph::passes {
namespace {

bool is_conditional(const runtime::OpNode& node) {
  return std::holds_alternative<runtime::ConditionalOp>(node.op.work);
}

/// Covers the nodes of one graph with chains. The driver's instantiation takes time quadratic in a graph's
/// width, so past a width that no GPU can use, a node is put behind the end of some chain. Any edge from an
/// earlier op is safe, since running the ops from top to bottom is.
class Chains {
 public:
  /// May add to `dependencies`.
  void place(OpIndex index, bool is_barrier, std::vector<OpIndex>& dependencies) {
    // Every chain ends there, and no edge may pass over it.
    if (is_barrier) ends_.clear();
    const auto continued =
        std::ranges::find_if(dependencies, [&](OpIndex earlier) { return ends_.contains(earlier); });
    if (continued != dependencies.end()) {
      ends_.erase(*continued);
    } else if (ends_.size() == widest) {
      dependencies.push_back(ends_.extract(ends_.begin()).value());
    }
    ends_.insert(index);
  }

 private:
  static constexpr std::size_t widest = 128;
  std::set<OpIndex> ends_;
};

/// Lets no node of one graph run beside a conditional. With driver 580, a loop beside another branch can lose
/// the context (Xid 13, "unspecified launch failure") when the GPU switches to another process. Edges that
/// pass over a conditional are dropped, since it implies them: in a loop's body, they can hang the launch.
class Barriers {
 public:
  /// May change `dependencies`.
  void place(OpIndex index, bool is_barrier, std::vector<OpIndex>& dependencies) {
    if (latest_) {
      std::erase_if(dependencies, [&](OpIndex earlier) { return earlier < *latest_; });
      if (dependencies.empty()) dependencies.push_back(*latest_);
    }
    for (const OpIndex earlier : dependencies) sinks_.erase(earlier);
    if (is_barrier) {
      dependencies.insert(dependencies.end(), sinks_.begin(), sinks_.end());
      sinks_.clear();
      latest_ = index;
    }
    sinks_.insert(index);
  }

 private:
  std::optional<OpIndex> latest_;
  std::set<OpIndex> sinks_;
};

/// Calls `place` with the state of each op's graph, and tidies the dependencies that it leaves.
template <class State, class Place>
void place_each(runtime::OpGraph& ops, const Place& place) {
  std::map<OpIndex, State> graphs;
  for (OpIndex index = 0; index < ops.size(); ++index) {
    runtime::OpNode& node = ops[index];
    const bool is_body = node.parent != runtime::no_parent && is_conditional(ops[node.parent]);
    if (is_body) continue;
    place(graphs[node.parent], index, node);
    sort_unique(node.dependencies);
  }
}

/// Null unless it is a kernel with no launch attribute.
const runtime::KernelOp* as_plain_kernel(const runtime::Op& op) {
  const auto* launch = std::get_if<runtime::KernelOp>(&op.work);
  return launch != nullptr && launch->cluster == Dim3{} && !launch->cooperative && launch->priority == 0 &&
                 !launch->is_deferred
             ? launch
             : nullptr;
}

}  // namespace

void serialize_conditionals(runtime::OpGraph& ops) {
  if (std::ranges::none_of(ops, is_conditional)) return;
  place_each<Barriers>(ops, [&](Barriers& barriers, OpIndex index, runtime::OpNode& node) {
    barriers.place(index, is_conditional(node), node.dependencies);
  });
}

void cap_width(runtime::OpGraph& ops) {
  place_each<Chains>(ops, [](Chains& chains, OpIndex index, runtime::OpNode& node) {
    chains.place(index, is_conditional(node), node.dependencies);
  });
}

// Order carries on through such kernels, since none can finish before it has waited. That holds for the
// placeholder of a disabled op too, and for a node that is switched off.
void add_programmatic_edges(runtime::OpGraph& ops) {
  std::vector<bool> waits(ops.size());
  for (OpIndex index = 0; index < ops.size(); ++index) {
    runtime::OpNode& node = ops[index];
    const runtime::KernelOp* launch = as_plain_kernel(node.op);
    if (launch == nullptr) continue;
    const auto all_before = [&](auto holds) {
      return !node.dependencies.empty() && std::ranges::all_of(node.dependencies, holds);
    };
    // Of a kernel that is not known yet, its neighbours are the best guess.
    waits[index] = launch->kernel ? launch->kernel->allows_programmatic_launch()
                                  : all_before([&](OpIndex earlier) { return waits[earlier]; });
    node.is_programmatic = waits[index] && all_before([&](OpIndex earlier) {
                             return as_plain_kernel(ops[earlier].op) != nullptr;
                           });
  }
}

}  // namespace hotgraph::passes
