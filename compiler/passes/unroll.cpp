#include <algorithm>

#include "compiler/nodes/loop.hpp"
#include "compiler/passes/passes.hpp"

namespace hotgraph::passes {
namespace {

/// A round of a `while` node costs as much as about six small kernels.
constexpr std::uint32_t unrolled_iterations = 16;
constexpr std::size_t longest_unrolled_body = 4;
constexpr double most_unrolled_nodes = 4096;

bool is_worth_unrolling(const dsl::NodeList& body) {
  return !body.empty() && body.size() <= longest_unrolled_body &&
         std::ranges::all_of(
             body, [](const dsl::NodePtr& node) { return node->kind->role == nodes::Role::light_work; });
}

/// At most how many copies of the node the loops around it make.
double count_copies(const ir::Plan& plan, const ir::Node& node) {
  double copies = 1;
  for (ir::NodeId id = node.owner; id != ir::none; id = plan.nodes[id].owner) {
    const auto* loop = plan.nodes[id].source->as<nodes::LoopNode>();
    const std::uint32_t iterations = plan.nodes[id].iterations_per_round;
    if (loop != nullptr) copies *= (iterations > 1 ? iterations + 1 : 1) * (loop->swaps.empty() ? 1 : 2);
  }
  return copies;
}

}  // namespace

// The count plays no part in the choice, so that it still updates in place.
void unroll(Compilation& compilation) {
  if (!compilation.overrides.optimize) return;
  double room = most_unrolled_nodes;
  for (ir::Node& node : compilation.plan.nodes) {
    if (node.iterations_per_round == 0 || node.source->as<nodes::LoopNode>()->condition) continue;
    const dsl::NodeList& body = node.source->lists.front();
    const double added =
        count_copies(compilation.plan, node) * unrolled_iterations * static_cast<double>(body.size());
    if (!is_worth_unrolling(body) || added > room) continue;
    room -= added;
    node.iterations_per_round = unrolled_iterations;
  }
}

}  // namespace hotgraph::passes
