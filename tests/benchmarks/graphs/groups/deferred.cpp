#include <fmt/core.h>

#include "tests/benchmarks/graphs/groups/groups.hpp"
#include "tests/benchmarks/graphs/support/by_hand.hpp"

namespace hotgraph::bench {

/// A loop in which each launch leaves the size of the next: on the device, and with a copy to the host.
void measure_deferred(Session& session) {
  constexpr int most_threads = 1024;
  const int iterations = session.size(1000, 8);
  const int rounds = session.size(7, 1);
  const auto check = [=](const std::vector<int>& visits) {
    const int cycles = (rounds + 1) * iterations / 4;
    require(visits.front() == 4 * cycles && visits.back() == cycles, "the launches had the wrong sizes");
  };
  Graph graph = session.instantiate(parse_pipeline(fmt::format(R"(
modules: {{m: {{file: frontier.cu}}}}
buffers: {{x: {{type: i32, shape: {}}}, count: {{type: i32, init: [256]}}}}
nodes: [{{repeat: {}, nodes: [{{kernel: visit, threads: "count[0]", args: ["count[0]", x, count]}}]}}])",
                                                               most_threads, iterations)));
  const auto on_device = [&] {
    graph.launch();
    graph.sync();
  };
  const Contender ours{"hotgraph", [&] { return seconds_of(on_device) / iterations; },
                       [&] { check(graph.read<int>("x")); }};
  if (!session.has_gpu) return static_cast<void>(race(rounds, {ours}));

  ByHand hand;
  const ByHand::Current current{hand};
  CUfunction visit = hand.load("frontier.cu", {"visit"}).at("visit");
  const CUdeviceptr x = hand.allocate(most_threads * sizeof(int));
  const CUdeviceptr next = hand.allocate(sizeof(int));
  int* count = static_cast<int*>(hand.allocate_pinned(sizeof(int)));
  *count = block_threads;
  const auto through_host = [&] {
    for (int k = 0; k < iterations; ++k) {
      const Launch launch{visit, blocks_for(*count), *count, x, next};
      hand.enqueue({&launch, 1});
      hand.copy(cuda::device_pointer(count), next, sizeof(int));
    }
  };
  const std::vector<Timing> times =
      race(rounds, {ours,
                    {"copying the size to the host", [&] { return seconds_of(through_host) / iterations; },
                     [&] { check(hand.download<int>(x, most_threads)); }}});
  session.table.add(slowdown("`repeat` of a kernel that takes its size from a buffer, an iteration", times[0],
                             times[1], {}));
}

}  // namespace hotgraph::bench
