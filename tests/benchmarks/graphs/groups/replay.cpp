#include <fmt/core.h>

#include "tests/benchmarks/graphs/groups/groups.hpp"
#include "tests/benchmarks/graphs/support/by_hand.hpp"
#include "tests/benchmarks/graphs/support/chain.hpp"

namespace hotgraph::bench {
namespace {

/// hotgraph, the same unoptimised, the hand-written graph, and the peers.
std::vector<Timing> race_replays(Session& session, const ChainShape& shape, const std::vector<Peer*>& peers) {
  std::vector<CheckedChain> chains = replay_chains(session, shape);
  for (Peer* peer : peers) chains.push_back(peer_chain(*peer, shape));
  const int launches = std::clamp(2000 / shape.nodes, 3, 200);
  return race(session.size(shape.nodes < 10'000 ? 15 : 7, 1),
              contenders(chains, Action::launch, session.size(launches, 1)));
}

/// One kernel in a `while` node, which also counts the iterations.
Chain hand_loop(const ChainShape& shape) {
  const auto hand = std::make_shared<ByHand>();
  const ByHand::Current current{*hand};
  const CUdeviceptr x = hand->upload(first_contents(shape));
  CUgraph graph = hand->create_graph();
  const CUgraphConditionalHandle handle = hand->create_handle(graph);
  const Launch iteration{hand->load("loop.cu", {"advance_and_count"}).at("advance_and_count"),
                         blocks_for(shape.elements),
                         shape.elements,
                         0U,
                         x,
                         hand->allocate(sizeof(int)),
                         shape.nodes,
                         handle};
  hand->add_chain(hand->add_while(graph, handle, {}), {&iteration, 1});
  const auto time = [hand, exec = hand->instantiate(graph)](Action, std::uint32_t, int count) {
    const ByHand::Current timing{*hand};
    return time_action(
        Action::launch, 0, count, [](std::uint32_t) {}, [&] { hand->launch(exec); }, [&] { hand->sync(); });
  };
  return {time, [hand, x, shape] {
            const ByHand::Current reading{*hand};
            return hand->download<std::uint32_t>(x, shape.elements);
          }};
}

}  // namespace

void measure_replay(Session& session) {
  for (const int nodes : session.sizes({1, 100, 10'000}, 1)) {
    const std::vector<Timing> times = race_replays(session, {.nodes = nodes}, {});
    if (!session.has_gpu) continue;
    session.table.add(
        slowdown(fmt::format("Replay with `--no-optimize`, {} node{}", grouped(nodes), nodes == 1 ? "" : "s"),
                 times[1], times[2], nodes == 1 ? 1.15 : 1.02, {&times[0], 1}));
  }
  const std::vector<Timing> times =
      race_replays(session, {.nodes = session.size(100, 4), .elements = session.size(1 << 16, 300)},
                   session.installed({"cuda.core", "CuPy", "PyTorch"}));
  if (!session.has_gpu) return;
  session.table.add(slowdown("Replay one kernel 100 times, 65,536 elements", times[0], times[2], {},
                             std::span{times}.subspan(3)));
}

void measure_repeat(Session& session) {
  const int iterations = session.size(1000, 20);
  const ChainShape shape{.nodes = iterations, .users = iterations};
  const Pipeline pipeline = parse_pipeline(
      chain_preamble(shape) +
      fmt::format("  - {{repeat: {}, nodes: [{{kernel: advance_in_place, threads: n, args: [n, c, a]}}]}}\n",
                  iterations));
  std::vector<CheckedChain> chains{{"hotgraph", shape, chain_of(session.instantiate(pipeline), shape)}};
  if (session.has_gpu) {
    chains.emplace_back("`while` node", shape, hand_loop(shape));
    chains.push_back(hand_chain("a graph of every iteration", shape));
    chains.emplace_back("`--no-optimize`", shape,
                        chain_of(session.engine.instantiate(pipeline, {.no_optimize = true}), shape));
  }
  std::vector<Timing> times =
      race(session.size(7, 1), contenders(chains, Action::launch, session.size(3, 1)));
  if (!session.has_gpu) return;
  for (Timing& time : times) time.seconds /= iterations;
  session.table.add(within(1.5e-6,
                           slowdown("`repeat` of one small kernel, an iteration", times[0], times[1], {},
                                    std::span{times}.subspan(2)),
                           times[0]));
}

}  // namespace hotgraph::bench
