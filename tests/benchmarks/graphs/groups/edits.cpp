#include <fmt/core.h>

#include <array>
#include <numeric>

#include "tests/benchmarks/graphs/groups/groups.hpp"
#include "tests/benchmarks/graphs/support/race.hpp"

namespace hotgraph::bench {
namespace {

/// A pipeline of `count` nodes, and two edits to the middle one that take turns.
struct EditWorkload {
  const char* measure;
  const char* node;  ///< Its iterations have the variable `j`.
  std::array<const char*, 2> edits;
  /// The sum of `x` after one launch with the first edit, and with the second.
  std::array<int, 2> (*sums)(int count);
};

// `x` has a spare row beyond those of the nodes.
constexpr std::array edit_workloads{
    EditWorkload{"Edit a slice in a chain of {} kernels",
                 "kernel: add, threads: 4, confined: true, args: ['x[0]', 1]",
                 {"{args: ['x[1]', 1]}", "{args: ['x[0]', 2]}"},
                 [](int count) {
                   return std::array{4 * count, 4 * count + 4};
                 }},
    EditWorkload{"Edit a slice among {} parallel kernels",
                 "kernel: add, threads: 4, confined: true, args: ['x[j]', 1]",
                 {"{args: ['x[count]', 1]}", "{args: ['x[j]', 2]}"},
                 [](int count) {
                   return std::array{4 * count, 4 * count + 4};
                 }},
    EditWorkload{"Edit a statement among {} fused ones",
                 "map: 'x[0] = x[0] + 1'",
                 {"{map: 'x[0] = 3 + x[0]'}", "{map: 'x[0] = x[0] - 1'}"},
                 [](int count) {
                   return std::array{4 * count + 8, 4 * count - 8};
                 }},
};

Contender editor(Session& session, const EditWorkload& workload, int count) {
  const std::string text = fmt::format(R"(
let: {{count: {}}}
modules: {{m: {{source: "__global__ void add(int* x, int amount) {{ if (threadIdx.x < 4) x[threadIdx.x] += amount; }}"}}}}
buffers: {{x: {{type: i32, shape: [count + 1, 4]}}}}
nodes: [{{id: all, for: j, to: count, nodes: [{{id: one, {}}}]}}])",
                                       count, workload.node);
  const auto graph = std::make_shared<Graph>(session.engine.instantiate(Pipeline::parse(text)));
  const NodeView node = (*graph)[fmt::format("all[{}]/one", count / 2)];
  const std::array edits{Field::parse(workload.edits[0]), Field::parse(workload.edits[1])};
  const int pairs = session.size(50, 1);
  const auto sample = [=] {
    return seconds_of([&] {
             for (int k = 0; k < 2 * pairs; ++k)
               require(node.update(edits[k % 2]).in_place, "an edit was not in place");
           }) /
           (2 * pairs);
  };
  const auto verify = [=, sums = workload.sums(count)] {
    for (std::size_t k = 0; k < edits.size(); ++k) {
      node.update(edits[k]);
      graph->reset();
      graph->launch();
      const std::vector<int> x = graph->read<int>("x");
      require(std::accumulate(x.begin(), x.end(), 0) == sums[k], "an edit gave a wrong result");
    }
  };
  return {fmt::format("{} nodes", grouped(count)), sample, verify};
}

}  // namespace

// The round that warms up compiles the statements, and indexes the dependencies.
void measure_edits(Session& session) {
  const int many = session.size(10'000, 4);
  for (const EditWorkload& workload : edit_workloads) {
    const std::vector<Timing> times =
        race(session.size(9, 1),
             {editor(session, workload, many), editor(session, workload, session.size(100, 4))});
    session.table.add(
        slowdown(fmt::format(fmt::runtime(workload.measure), grouped(many)), times[0], times[1], 3));
  }
}

}  // namespace hotgraph::bench
