#include "tests/benchmarks/graphs/support/chain.hpp"

#include <fmt/core.h>

#include <array>
#include <numeric>

#include "tests/benchmarks/graphs/support/by_hand.hpp"

namespace hotgraph::bench {
namespace {

class HandChain {
 public:
  using Buffers = std::array<CUdeviceptr, 2>;

  HandChain(const ChainShape& shape, Update update, Buffers given = {})
      : shape_(shape), update_(update), buffers_(given) {
    const ByHand::Current current{hand_};
    CUfunction advance = hand_.load("chain.cu", {shape.kernel()}).at(shape.kernel());
    if (given == Buffers{})
      buffers_ = {hand_.upload(first_contents(shape)),
                  hand_.allocate(shape.elements * sizeof(std::uint32_t))};
    for (int k = 0; k < shape.nodes; ++k) {
      launches_.emplace_back(advance, blocks_for(shape.elements), shape.elements, shape.uses_param(k) ? 0 : k,
                             buffers_[k % 2], buffers_[1 - k % 2]);
    }
    graph_ = hand_.create_graph();
    nodes_ = hand_.add_chain(graph_, launches_);
    instantiation = seconds_of([&] { exec_ = hand_.instantiate(graph_); });
  }

  double time(Action action, std::uint32_t first, int count) {
    const ByHand::Current current{hand_};
    return time_action(
        action, first, count, [&](std::uint32_t value) { set(value); }, [&] { hand_.launch(exec_); },
        [&] { hand_.sync(); });
  }

  [[nodiscard]] std::vector<std::uint32_t> read() const {
    const ByHand::Current current{hand_};
    return hand_.download<std::uint32_t>(buffers_[shape_.nodes % 2], shape_.elements);
  }

  double instantiation{};

 private:
  void set(std::uint32_t value) {
    const cuda::Driver& driver = hand_.driver;
    for (int k = shape_.first_user(); shape_.uses_param(k); ++k) {
      launches_[k].set(1, value);
      hand_.check(update_ == Update::setters
                      ? driver.cuGraphExecKernelNodeSetParams(exec_, nodes_[k], &launches_[k].params)
                      : driver.cuGraphKernelNodeSetParams(nodes_[k], &launches_[k].params));
    }
    if (update_ == Update::setters) return;
    CUgraphExecUpdateResultInfo result{};
    hand_.check(driver.cuGraphExecUpdate(exec_, graph_, &result));
  }

  ChainShape shape_;
  Update update_;
  Buffers buffers_;
  ByHand hand_;
  std::vector<Launch> launches_;
  std::vector<CUgraphNode> nodes_;
  CUgraph graph_{};
  CUgraphExec exec_{};
};

Chain chain_of(const std::shared_ptr<HandChain>& chain) {
  return {[chain](auto... arguments) { return chain->time(arguments...); },
          [chain] { return chain->read(); }};
}

}  // namespace

CheckedChain CheckedChain::on_same_buffers(std::string name, Chain chain) const {
  CheckedChain other{std::move(name), shape_, std::move(chain)};
  other.expected_ = expected_;
  return other;
}

double CheckedChain::time(Action action, int count) {
  const double seconds = chain_.time(action, value_ + 1, count);
  for (int k = 1; k <= count; ++k) {
    if (action != Action::launch) ++value_;
    if (action != Action::set_in_a_row || k == count) expect_launch();
  }
  return seconds;
}

void CheckedChain::expect_launch() {
  // A lone node never writes the buffer that it reads.
  if (shape_.nodes == 1) *expected_ = {};
  auto& [factor, offset] = *expected_;
  for (int k = 0; k < shape_.nodes; ++k) {
    factor *= 3;
    offset = 3 * offset + (shape_.uses_param(k) ? value_ : k);
  }
}

void CheckedChain::verify() const {
  const std::vector<std::uint32_t> result = chain_.read();
  require(std::ssize(result) == shape_.elements, "the result has the wrong size");
  const auto [factor, offset] = *expected_;
  for (std::uint32_t i = 0; i < result.size(); ++i) {
    if (result[i] != factor * i + offset)
      require(false, fmt::format("element {} is {}, not {}", i, result[i], factor * i + offset));
  }
}

Contender CheckedChain::contender(Action action, int count) {
  if (is_peer_ && action != Action::launch && shape_.nodes > 1) count = std::min(count, 5);
  return {name_, [=, this] { return time(action, count); }, [this] { verify(); }, is_peer_};
}

std::vector<Contender> contenders(std::vector<CheckedChain>& chains, Action action, int count) {
  std::vector<Contender> all;
  all.reserve(chains.size());
  for (CheckedChain& chain : chains) all.push_back(chain.contender(action, count));
  return all;
}

std::string chain_preamble(const ChainShape& shape) {
  return fmt::format(
      "params: {{n: {}, c: 0}}\n"
      "modules: {{chain: {{file: chain.cu}}}}\n"
      "buffers: {{a: {{type: u32, shape: n, init: i}}, b: {{type: u32, shape: n}}}}\n"
      "nodes:\n",
      shape.elements);
}

std::string chain_pipeline(const ChainShape& shape) {
  std::string text = chain_preamble(shape);
  for (int k = 0; k < shape.nodes; ++k) {
    text += fmt::format("  - {{id: step{}, kernel: {}, threads: n, args: [n, {}, {}]}}\n", k, shape.kernel(),
                        shape.uses_param(k) ? "c" : std::to_string(k), k % 2 == 0 ? "a, b" : "b, a");
  }
  return text;
}

std::vector<std::uint32_t> first_contents(const ChainShape& shape) {
  std::vector<std::uint32_t> elements(shape.elements);
  std::iota(elements.begin(), elements.end(), 0);
  return elements;
}

Chain chain_of(Graph graph, const ChainShape& shape) {
  const auto shared = std::make_shared<Graph>(std::move(graph));
  const auto time = [shared, c = shared->param("c")](Action action, std::uint32_t first, int count) {
    return time_action(
        action, first, count, [&](std::uint32_t value) { c.set(value); }, [&] { shared->launch(); },
        [&] { shared->sync(); });
  };
  return {time, [shared, shape] { return shared->read<std::uint32_t>(shape.nodes % 2 == 0 ? "a" : "b"); }};
}

CheckedChain hotgraph_chain(Session& session, const ChainShape& shape, bool no_optimize) {
  Graph graph = session.instantiate(parse_pipeline(chain_pipeline(shape)), {.no_optimize = no_optimize});
  return {no_optimize ? "`--no-optimize`" : "hotgraph", shape, chain_of(std::move(graph), shape)};
}

std::vector<CheckedChain> replay_chains(Session& session, const ChainShape& shape) {
  const Pipeline pipeline = parse_pipeline(chain_pipeline(shape));
  Graph graph = session.instantiate(pipeline);
  graph.sync();
  InstantiateOptions plain{.no_optimize = true};
  HandChain::Buffers addresses{};
  for (const char* name : {"a", "b"}) {
    addresses.at(plain.bind.size()) = cuda::device_pointer(graph.buffer(name).address);
    plain.bind.emplace_back(name, memory_of(graph, name));
  }
  const CheckedChain ours{"hotgraph", shape, chain_of(std::move(graph), shape)};
  std::vector chains{
      ours,
      ours.on_same_buffers("`--no-optimize`", chain_of(session.engine.instantiate(pipeline, plain), shape))};
  if (session.has_gpu) {
    chains.push_back(ours.on_same_buffers(
        "graph", chain_of(std::make_shared<HandChain>(shape, Update::setters, addresses))));
  }
  return chains;
}

CheckedChain hand_chain(std::string name, const ChainShape& shape, Update update, double* instantiation) {
  const auto chain = std::make_shared<HandChain>(shape, update);
  if (instantiation != nullptr) *instantiation = chain->instantiation;
  return {std::move(name), shape, chain_of(chain)};
}

CheckedChain peer_chain(Peer& peer, const ChainShape& shape) {
  const auto time = [&peer, shape, is_built = false](Action action, std::uint32_t first, int count) mutable {
    if (!std::exchange(is_built, true))
      peer.ask(
          fmt::format("chain {} {} {} {:d}", shape.nodes, shape.users, shape.elements, shape.is_mirrored));
    return peer.ask(fmt::format("time {} {} {}", static_cast<int>(action), first, count));
  };
  return {peer.name(), shape, {time, [&peer] { return peer.read<std::uint32_t>(); }}, true};
}

}  // namespace hotgraph::bench
