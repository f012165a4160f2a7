#include "compiler/ir/dag.hpp"

#include <gtest/gtest.h>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/topological_sort.hpp>
#include <boost/graph/transitive_reduction.hpp>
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

}  // namespace
}  // namespace hotgraph::ir
