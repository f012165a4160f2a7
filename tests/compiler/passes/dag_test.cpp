#include "compiler/ir/dag.hpp"

#include <gtest/gtest.h>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/topological_sort.hpp>
#include <boost/graph/transitive_reduction.hpp>
#include <numeric>
#include <random>
#include <set>

namespace hotgraph::ir {
namespace {

using Pairs = std::set<std::pair<NodeId, NodeId>>;

Pairs reduce_with_boost(NodeId count, const std::vector<Edge>& all) {
  using Graph = boost::adjacency_list<boost::setS, boost::vecS, boost::directedS>;
  Graph graph{count};
  for (const Edge& link : all) add_edge(link.from, link.to, graph);
  Graph reduced;
  std::vector<Graph::vertex_descriptor> image(count);
  const auto index = get(boost::vertex_index, graph);
  boost::transitive_reduction(graph, reduced, boost::make_iterator_property_map(image.begin(), index), index);
  Pairs kept;
  for (const Edge& link : all) {
    if (edge(image[link.from], image[link.to], reduced).second) kept.emplace(link.from, link.to);
  }
  return kept;
}

TEST(Reduction, AgreesWithBoostOnRandomGraphs) {
  std::mt19937 random{1};
  for (const NodeId count : {5U, 33U, 100U, 257U, 900U}) {
    for (const NodeId longest : {3U, 40U, count}) {
      std::vector<Edge> all;
      for (NodeId k = 0; k < 3 * count; ++k) {
        const auto from = static_cast<NodeId>(random() % (count - 1));
        all.push_back({from, std::min(count - 1, from + 1 + static_cast<NodeId>(random() % longest))});
      }
      Pairs kept;
      for (const Edge& link : remove_redundant_edges(all))
        EXPECT_TRUE(kept.emplace(link.from, link.to).second);
      EXPECT_EQ(kept, reduce_with_boost(count, all)) << count << " nodes, edges up to " << longest;
    }
  }
}

TEST(Reduction, HandlesAGraphWhoseTableOfPairsWouldNotFitInMemory) {
  constexpr NodeId count = 200'000;
  std::vector<Edge> all;
  for (NodeId node = 1; node < count; ++node) {
    all.insert(all.end(), {{node - 1, node}, {0, node}});
    if (node > count / 2) all.push_back({count - node, node});
  }

  const std::vector<Edge> chain = remove_redundant_edges(all);
  EXPECT_EQ(chain.size(), count - 1);
  EXPECT_TRUE(std::ranges::all_of(chain, [](const Edge& link) { return link.from + 1 == link.to; }));
}

/// A plan of nothing but ops, with these dependencies.
Plan plan_of(std::vector<std::vector<OpIndex>> dependencies) {
  Plan plan;
  plan.schedule.parents.assign(dependencies.size(), runtime::no_parent);
  plan.schedule.dependencies = std::move(dependencies);
  return plan;
}

TEST(Reachability, AgreesWithTheClosureWhateverWasAskedBefore) {
  constexpr OpIndex count = 40;
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random{seed};
    std::vector<std::vector<OpIndex>> dependencies(count);
    std::vector<std::set<OpIndex>> closure(count);
    for (OpIndex later = 0; later < count; ++later) {
      for (OpIndex earlier = 0; earlier < later; ++earlier) {
        if (random() % (4 + seed) != 0) continue;
        dependencies[later].push_back(earlier);
        closure[later].insert(earlier);
        closure[later].insert(closure[earlier].begin(), closure[earlier].end());
      }
    }
    const Plan plan = plan_of(dependencies);
    Reachability reachability{plan};
    OpIndex later = 0;
    for (int question = 0; question < 2000; ++question) {
      if (random() % 8 == 0) later = static_cast<OpIndex>(random() % count);
      const auto earlier = static_cast<OpIndex>((later + 1 + random() % (count - 1)) % count);
      ASSERT_EQ(reachability.follows(later, earlier), closure[later].contains(earlier)) << "seed " << seed;
    }
  }
}

TEST(Reachability, TakesLinearStepsBehindWideJoins) {
  // Two fans, each followed by its join.
  constexpr OpIndex width = 1000;
  std::vector<OpIndex> fan(width);
  std::iota(fan.begin(), fan.end(), 0);
  std::vector<std::vector<OpIndex>> dependencies(width);
  dependencies.push_back(fan);
  dependencies.resize(2 * width + 1, {width});
  std::iota(fan.begin(), fan.end(), width + 1);
  dependencies.push_back(fan);
  const Plan plan = plan_of(dependencies);

  Reachability reachability{plan};
  for (OpIndex op = 0; op < width; ++op) EXPECT_TRUE(reachability.follows(2 * width + 1, op));
  for (OpIndex op = 0; op < width; ++op) EXPECT_TRUE(reachability.follows(width + 1 + op, op));
  EXPECT_LT(reachability.steps(), 10 * width);
}

}  // namespace
}  // namespace hotgraph::ir
