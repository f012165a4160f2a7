#include "engine/profile/op_times.hpp"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/dag_shortest_paths.hpp>

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace hotgraph::detail {
namespace {

using runtime::no_parent;
using runtime::OpIndex;

bool is_conditional(const runtime::OpNode& node) {
  return std::holds_alternative<runtime::ConditionalOp>(node.op.work);
}

bool is_body(const runtime::OpGraph& ops, OpIndex op) {
  return ops[op].parent != no_parent && is_conditional(ops[ops[op].parent]);
}

double elapsed(std::uint64_t from, std::uint64_t to) {
  return static_cast<double>(static_cast<std::int64_t>(to - from));
}

double microseconds(double nanoseconds) { return std::max(nanoseconds, 0.0) / 1000; }

/// A time, and then a number of edges, so that of two paths that tie, the one through more ops is longer.
using PathLength = std::pair<double, std::size_t>;
using TimeGraph = boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property,
                                        boost::property<boost::edge_weight_t, PathLength>>;

std::size_t start_of(std::size_t op) { return 2 * op; }
std::size_t end_of(std::size_t op) { return 2 * op + 1; }

/// Has a vertex for the start and the end of each op, and of the whole launch, which counts as one op more.
TimeGraph make_time_graph(const runtime::OpGraph& ops, const std::vector<double>& times) {
  TimeGraph graph{2 * ops.size() + 2};
  const auto link = [&](std::size_t from, std::size_t to, double time) {
    add_edge(from, to, PathLength{time, 1}, graph);
  };
  std::unordered_map<OpIndex, OpIndex> latest_bodies;
  link(start_of(ops.size()), end_of(ops.size()), 0);
  for (OpIndex op = 0; op < ops.size(); ++op) {
    const OpIndex parent = ops[op].parent;
    const std::size_t outer = parent == no_parent ? ops.size() : parent;
    link(start_of(outer), start_of(op), parent == no_parent ? 0 : times[parent]);
    link(start_of(op), end_of(op), times[op]);
    link(end_of(op), end_of(outer), 0);
    for (const OpIndex earlier : ops[op].dependencies) link(end_of(earlier), start_of(op), 0);
    if (!is_body(ops, op)) continue;
    if (latest_bodies.contains(parent)) link(end_of(latest_bodies[parent]), start_of(op), 0);
    latest_bodies[parent] = op;
  }
  return graph;
}

struct Run {
  OpIndex op{};
  std::uint64_t start{};
  std::uint64_t end{};
};

std::vector<Run> find_runs(const runtime::OpGraph& ops, const Intervals& intervals, const Stamps::Log& log) {
  std::unordered_map<std::uint64_t, OpIndex> ended_by;
  for (OpIndex op = 0; op < ops.size(); ++op) {
    if (intervals[op] && !is_conditional(ops[op]) && !is_body(ops, op)) ended_by[intervals[op]->end] = op;
  }
  std::unordered_map<std::uint64_t, std::uint64_t> latest;
  std::vector<Run> runs;
  for (const auto& [time, site] : log.entries) {
    latest[site] = time;
    if (const auto ended = ended_by.find(site); ended != ended_by.end())
      runs.push_back({ended->second, latest[intervals[ended->second]->start], time});
  }
  std::ranges::stable_sort(runs, {}, &Run::start);
  return runs;
}

}  // namespace

std::vector<OpTime> time_ops(const runtime::OpGraph& ops, const Intervals& intervals,
                             const std::vector<Stamps::Tally>& tallies, double stamp_cost) {
  std::vector<OpTime> times(ops.size());
  for (OpIndex op = 0; op < ops.size(); ++op) {
    const OpIndex parent = ops[op].parent;
    if (!intervals[op]) {
      times[op].calls = parent == no_parent ? 1 : times[parent].calls;
      continue;
    }
    const Stamps::Tally& start = tallies[intervals[op]->start];
    const double between = elapsed(start.sum, tallies[intervals[op]->end].sum);
    const double stamps = stamp_cost * static_cast<double>(start.count);
    times[op].calls = start.count;
    if (is_body(ops, op)) {
      times[parent].time -= between + stamps;
    } else {
      times[op].time = between - stamps;
    }
  }
  for (OpTime& op : times) op.time = microseconds(op.time);
  return times;
}

CriticalPath find_critical_path(const runtime::OpGraph& ops, const std::vector<double>& times) {
  const TimeGraph graph = make_time_graph(ops, times);
  std::vector<PathLength> lengths(num_vertices(graph));
  std::vector<std::size_t> previous(num_vertices(graph));
  std::vector<boost::default_color_type> colors(num_vertices(graph));
  const auto add = [](const PathLength& a, const PathLength& b) {
    return PathLength{a.first + b.first, a.second + b.second};
  };
  // With the comparison reversed, it finds the longest.
  boost::dag_shortest_paths(graph, start_of(ops.size()), lengths.data(), get(boost::edge_weight, graph),
                            colors.data(), previous.data(), boost::default_dijkstra_visitor{}, std::greater{},
                            add, PathLength{std::numeric_limits<double>::lowest(), 0}, PathLength{});

  CriticalPath path{lengths.back().first, std::vector<bool>(ops.size())};
  for (std::size_t at = previous.back(); at != start_of(ops.size()); at = previous[at])
    path.holds[at / 2] = true;
  return path;
}

std::vector<TimeSpan> make_timeline(const runtime::OpGraph& ops, const Intervals& intervals,
                                    const Stamps::Log& log, double stamp_cost) {
  const std::vector<Run> runs = find_runs(ops, intervals, log);
  std::vector<std::uint64_t> lane_ends;
  std::vector<TimeSpan> spans;
  for (const Run& run : runs) {
    // A chain stays in its lane.
    auto lane = std::ranges::find(lane_ends, run.start);
    if (lane == lane_ends.end())
      lane = std::ranges::find_if(lane_ends, [&](std::uint64_t end) { return end < run.start; });
    if (lane == lane_ends.end()) lane = lane_ends.emplace(lane);
    *lane = run.end;
    spans.push_back({run.op, microseconds(elapsed(runs.front().start, run.start)),
                     microseconds(elapsed(run.start, run.end) - stamp_cost),
                     static_cast<std::size_t>(lane - lane_ends.begin())});
  }
  return spans;
}

}  // namespace hotgraph::detail
