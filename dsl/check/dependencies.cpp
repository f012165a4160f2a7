#include "dsl/check/dependencies.hpp"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/depth_first_search.hpp>

#include <algorithm>
#include <functional>

namespace hotgraph::dsl {
namespace {

using UseGraph = boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS>;

UseGraph to_graph(const Dependencies& uses, bool is_reversed) {
  UseGraph graph{uses.size()};
  for (std::size_t item = 0; item < uses.size(); ++item) {
    for (const std::size_t used : uses[item])
      add_edge(is_reversed ? used : item, is_reversed ? item : used, graph);
  }
  return graph;
}

/// Notes the order in which a depth-first search finishes the items, and the cycles that it closes.
class OrderVisitor : public boost::default_dfs_visitor {
 public:
  OrderVisitor(std::size_t count, DependencyOrder& result) : depth_of_(count), result_(&result) {}

  void discover_vertex(std::size_t item, const UseGraph& /*graph*/) {
    depth_of_[item] = path_.size();
    path_.push_back(item);
  }

  void finish_vertex(std::size_t item, const UseGraph& /*graph*/) {
    result_->order.push_back(item);
    path_.pop_back();
    reported_depth_ = std::min(reported_depth_, path_.size());
  }

  void back_edge(UseGraph::edge_descriptor use, const UseGraph& graph) {
    result_->closers.push_back(path_.back());
    const std::size_t depth = depth_of_[target(use, graph)];
    if (depth < reported_depth_) return;
    result_->cycles.emplace_back(path_.begin() + static_cast<std::ptrdiff_t>(depth), path_.end());
    reported_depth_ = path_.size();
  }

 private:
  std::vector<std::size_t> depth_of_;
  std::vector<std::size_t> path_;
  std::size_t reported_depth_ = 0;  ///< From this depth on, the path has no item of a reported cycle.
  DependencyOrder* result_;
};

}  // namespace

DependencyOrder order_dependencies(const Dependencies& uses) {
  DependencyOrder result;
  std::vector<boost::default_color_type> colors(uses.size());
  boost::depth_first_search(to_graph(uses, false), OrderVisitor{uses.size(), result}, colors.data());
  return result;
}

std::vector<bool> find_dependents(const Dependencies& uses, const std::vector<std::size_t>& seeds) {
  std::vector<boost::default_color_type> colors(uses.size());
  boost::queue<std::size_t> pending;
  boost::breadth_first_visit(to_graph(uses, true), seeds.begin(), seeds.end(), pending,
                             boost::default_bfs_visitor{}, colors.data());
  std::vector<bool> reached(uses.size());
  for (std::size_t item = 0; item < uses.size(); ++item) reached[item] = colors[item] != boost::white_color;
  return reached;
}

std::string spell_cycle(const Cycle& cycle, const std::function<std::string(std::size_t)>& name_of) {
  constexpr std::size_t most_spelled = 20;
  std::string text;
  for (std::size_t k = 0; k < std::min(cycle.size(), most_spelled); ++k) text += name_of(cycle[k]) + " -> ";
  if (cycle.size() > most_spelled) text += "... -> ";
  return text + name_of(cycle.front());
}

}  // namespace hotgraph::dsl
