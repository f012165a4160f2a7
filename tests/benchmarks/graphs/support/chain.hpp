#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tests/benchmarks/graphs/support/session.hpp"

namespace hotgraph::bench {

/// Kernels in a row, each of which computes `3 x + add` from one buffer into the other. `add` is the node's
/// number, except in the middle `users` nodes, where it is a param that starts as 0.
struct ChainShape {
  int nodes{};  ///< 1, or even.
  int users{};
  int elements = 256;
  bool is_mirrored{};  ///< Each kernel also reverses the elements, which keeps them from being merged.

  [[nodiscard]] const char* kernel() const { return is_mirrored ? "advance_mirrored" : "advance"; }
  [[nodiscard]] int first_user() const { return (nodes - users) / 2; }
  [[nodiscard]] bool uses_param(int node) const {
    return node >= first_user() && node < first_user() + users;
  }
};

enum class Action : std::uint8_t {
  launch,          ///< A launch and a sync.
  set,             ///< A set, with an untimed launch and sync after it.
  set_and_launch,  ///< The same, all timed.
  set_and_queue,   ///< The same, with only the sync untimed.
  set_in_a_row,    ///< A set straight after another. One untimed launch follows the last.
};

/// One implementation of a chain.
struct Chain {
  /// Does the action `count` times, setting the values from `first` up, and returns the typical time of one.
  std::function<double(Action action, std::uint32_t first, int count)> time;
  /// The buffer that the last node writes.
  std::function<std::vector<std::uint32_t>()> read;
};

/// `Chain::time`, from functions that set the param, queue a launch, and wait for it.
template <class Set, class Launch, class Sync>
double time_action(Action action, std::uint32_t first, int count, Set set, Launch launch, Sync sync) {
  if (action == Action::set_in_a_row) {
    const double seconds = seconds_of([&] {
      for (int k = 0; k < count; ++k) set(first + k);
    });
    launch();
    sync();
    return seconds / count;
  }
  const bool times_sync = action == Action::launch || action == Action::set_and_launch;
  std::vector<double> samples(count);
  for (int k = 0; k < count; ++k) {
    samples[k] = seconds_of([&] {
      if (action != Action::launch) set(first + k);
      if (action != Action::set) launch();
      if (times_sync) sync();
    });
    if (action == Action::set) launch();
    if (!times_sync) sync();
  }
  return median(std::move(samples));
}

/// A chain, beside the result that all its launches and sets should have had.
class CheckedChain {
 public:
  CheckedChain(std::string name, ChainShape shape, Chain chain, bool is_peer = false)
      : name_(std::move(name)), shape_(shape), chain_(std::move(chain)), is_peer_(is_peer) {}

  /// Another chain on this one's buffers, which may only be launched. Either verifies the launches of both.
  [[nodiscard]] CheckedChain on_same_buffers(std::string name, Chain chain) const;

  double time(Action action, int count);
  void verify() const;
  /// It refers to this chain. A peer may capture the chain again for each set, so it gets at most 5 a sample.
  [[nodiscard]] Contender contender(Action action, int count);

 private:
  /// Element i should be `factor * i + offset`.
  struct Expected {
    std::uint32_t factor = 1;
    std::uint32_t offset = 0;
  };

  void expect_launch();

  std::string name_;
  ChainShape shape_;
  Chain chain_;
  bool is_peer_;
  std::uint32_t value_ = 0;
  std::shared_ptr<Expected> expected_ = std::make_shared<Expected>();
};

[[nodiscard]] std::vector<Contender> contenders(std::vector<CheckedChain>& chains, Action action, int count);

/// A pipeline's params, module and buffers, up to its first node.
[[nodiscard]] std::string chain_preamble(const ChainShape& shape);
/// The whole pipeline, with every node written out.
[[nodiscard]] std::string chain_pipeline(const ChainShape& shape);
[[nodiscard]] std::vector<std::uint32_t> first_contents(const ChainShape& shape);

/// Of a graph that was made from one of those pipelines.
[[nodiscard]] Chain chain_of(Graph graph, const ChainShape& shape);
[[nodiscard]] CheckedChain hotgraph_chain(Session& session, const ChainShape& shape,
                                          bool no_optimize = false);
/// hotgraph, the same unoptimised and, on a GPU, the hand-written graph, all on the same buffers.
[[nodiscard]] std::vector<CheckedChain> replay_chains(Session& session, const ChainShape& shape);

enum class Update : std::uint8_t { setters, whole_graph };
/// `instantiation`, if given, gets the time that the driver took to instantiate and upload the graph.
[[nodiscard]] CheckedChain hand_chain(std::string name, const ChainShape& shape,
                                      Update update = Update::setters, double* instantiation = nullptr);

/// A peer holds one chain at a time.
[[nodiscard]] CheckedChain peer_chain(Peer& peer, const ChainShape& shape);

}  // namespace hotgraph::bench
