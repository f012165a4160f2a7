// Communication nodes, on however many ranks run this program and by whichever transport they choose.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "hotgraph/hotgraph.hpp"
#include "tests/support/scratch_folder.hpp"

namespace hotgraph {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

bool forces_nccl() {
  const char* const transport = std::getenv("HOTGRAPH_TRANSPORT");
  return transport != nullptr && parse_transport(transport) == Transport::nccl;
}

Engine* shared_engine = nullptr;

class MessagesTest : public testing::Test {
 protected:
  static Graph instantiate(const std::string& text) {
    return shared_engine->instantiate(Pipeline::parse(text, {.name = "p.yaml"}));
  }
  static std::vector<int> run(Graph& graph, std::string_view buffer) {
    graph.launch();
    return graph.read<int>(buffer);
  }
  static void expect_refusal(const std::string& text, const std::string& cause) {
    EXPECT_THAT([&] { (void)instantiate(text); }, ThrowsMessage<InputError>(HasSubstr(cause)));
  }

  const Communicator world = Communicator::world();
  const int rank = world.rank();
  const int ranks = world.size();
  const int left = (rank + ranks - 1) % ranks;
  const int sum_of_ranks = ranks * (ranks - 1) / 2;
};

const std::string ring = R"(
params: {n: 2, hop: 1, on: true}
buffers:
  mine: {type: i32, shape: n, init: 100 * rank + i}
  theirs: {type: i32, shape: n, init: -1}
nodes:
  - id: pass
    exchange: {send: mine, to: (rank + hop) % ranks, receive: theirs, from: (rank - hop) % ranks}
    enabled: on
)";

TEST_F(MessagesTest, AllreduceCombinesEveryType) {
  for (const std::string type :
       {"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64"}) {
    if (forces_nccl() && (type == "i16" || type == "u16")) continue;
    Graph graph = instantiate("x-b: &b {type: " + type + R"(, shape: 3, init: rank + i}
buffers: {total: *b, least: *b, most: *b}
nodes:
  - allreduce: {buffer: total}
  - allreduce: {buffer: least, op: min}
  - allreduce: {buffer: most, op: max}
checks:
  - {buffer: total, equals: ranks * (ranks - 1) // 2 + ranks * i}
  - {buffer: least, equals: i}
  - {buffer: most, equals: ranks - 1 + i}
)");
    graph.launch();
    EXPECT_THAT(graph.check(), Each(testing::Field(&CheckResult::passed, true))) << type;
  }
}

TEST_F(MessagesTest, BroadcastFollowsItsRootInPlace) {
  Graph graph = instantiate(R"(
params: {root: 0}
buffers: {x: {type: i32, shape: 3, init: 10 * rank + i}}
nodes: [{broadcast: {buffer: "x[1:3]", root: root}}]
)");
  EXPECT_THAT(run(graph, "x"), ElementsAre(10 * rank, 1, 2));
  graph.set("root", ranks - 1);
  graph.reset();
  EXPECT_THAT(run(graph, "x"), ElementsAre(10 * rank, 10 * ranks - 9, 10 * ranks - 8));
  EXPECT_THAT([&] { graph.set("root", ranks); }, ThrowsMessage<InputError>(HasSubstr("the last rank is")));
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_F(MessagesTest, AllgatherWorksFromAnotherBufferOrItsOwnPartInAnyMemory) {
  for (const std::string memory : {"device", "pinned", "managed"}) {
    Graph graph = instantiate("x-b: &b {type: i32, memory: " + memory + R"(}
params: {n: 2}
buffers:
  part: {<<: *b, shape: n, init: n * rank + i}
  whole: {<<: *b, shape: n * ranks}
  shared: {<<: *b, shape: n * ranks, init: 'select(i // n == rank, i, -1)'}
nodes:
  - allgather: {from: part, to: whole}
  - allgather: {from: "shared[n * rank:n * rank + n]", to: shared}
)");
    for (const int n : {2, 1000, 1}) {
      graph.set("n", n);
      std::vector<int> counting(static_cast<std::size_t>(n) * ranks);
      std::iota(counting.begin(), counting.end(), 0);
      EXPECT_EQ(run(graph, "whole"), counting) << memory;
      EXPECT_EQ(graph.read<int>("shared"), counting) << memory;
    }
    EXPECT_EQ(graph.stats().instantiations, 1);
  }
}

TEST_F(MessagesTest, ExchangeChangesItsSizePeerAndSwitchInPlace) {
  Graph graph = instantiate(ring);
  EXPECT_THAT(run(graph, "theirs"), ElementsAre(100 * left, 100 * left + 1));
  graph.set({{"n", 3}, {"hop", 0}});
  EXPECT_THAT(run(graph, "theirs"), ElementsAre(100 * rank, 100 * rank + 1, 100 * rank + 2));
  graph.set({{"n", 1}, {"hop", 1}, {"on", false}});
  EXPECT_THAT(run(graph, "theirs"), ElementsAre(-1));
  graph.set("on", true);
  EXPECT_THAT(run(graph, "theirs"), ElementsAre(100 * left));
  graph.set("n", 0);
  EXPECT_THAT(run(graph, "theirs"), ElementsAre());
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_F(MessagesTest, ANodeThatStartsDisabledIsEnabledInPlace) {
  Graph graph = shared_engine->instantiate(Pipeline::parse(ring), {.params = {{"on", false}}});
  EXPECT_THAT(run(graph, "theirs"), ElementsAre(-1, -1));
  graph.set("on", true);
  EXPECT_THAT(run(graph, "theirs"), ElementsAre(100 * left, 100 * left + 1));
}

TEST_F(MessagesTest, MessagesLongerThanOnePieceArriveWhole) {
  Graph graph = instantiate(R"(
params: {n: 1}
buffers: {x: {type: i32, shape: n}, y: {type: i32, shape: n}, all: {type: i32, shape: [ranks, n]}}
nodes:
  - memset: {to: x, value: rank}
  - memset: {to: "x[n - 1:n]", value: 7}
  - exchange: {send: x, to: (rank + 1) % ranks, receive: y, from: (rank - 1) % ranks}
  - allgather: {from: y, to: all}
  - allreduce: {buffer: x}
)");
  constexpr std::size_t n = (1 << 22) + 3;
  graph.set("n", n);
  const std::vector<int> x = run(graph, "x");
  const std::vector<int> all = graph.read<int>("all");
  EXPECT_THAT((std::vector{x[0], x[n - 2], x[n - 1]}), ElementsAre(sum_of_ranks, sum_of_ranks, 7 * ranks));
  EXPECT_THAT((std::vector{all[0], all[n - 2], all[n - 1], all.back()}),
              ElementsAre(ranks - 1, ranks - 1, 7, 7));
}

TEST_F(MessagesTest, APeerOutOfRangeIsSkipped) {
  Graph graph = instantiate(R"(
buffers: {u: {type: i32, shape: 3, init: 'select(i == 1, rank, -1)'}}
nodes:
  - exchange: {send: "u[1:2]", to: rank - 1, receive: "u[2:3]", from: rank + 1}
  - exchange: {send: "u[1:2]", to: rank + 1}
  - exchange: {receive: "u[0:1]", from: rank - 1}
)");
  EXPECT_THAT(run(graph, "u"), ElementsAre(rank - 1, rank, rank + 1 < ranks ? rank + 1 : -1));
}

TEST_F(MessagesTest, QueuedLaunchesOfTwoGraphsKeepTheirOwnMessages) {
  const std::string text = R"(
params: {step: 1, n: 1}
buffers: {x: {type: i32, shape: 64}, y: {type: i32, shape: 64}, total: {type: i32, shape: 64}}
nodes:
  - map: x = step * (rank + 1)
  - exchange: {send: "x[0:n]", to: (rank + 1) % ranks, receive: "y[0:n]", from: (rank - 1) % ranks}
  - allreduce: {buffer: "y[0:n]"}
  - map: total[0:n] = total[0:n] + y[0:n]
)";
  Graph first = instantiate(text);
  Graph second = instantiate(text);
  second.set("step", -2);
  for (int n = 1; n <= 64; ++n) {
    for (Graph* graph : {&first, &second}) {
      graph->set("n", n);
      graph->launch();
    }
  }
  std::vector<int> ones = first.read<int>("total");
  std::vector<int> twos = second.read<int>("total");
  for (int k = 0; k < 64; ++k) {
    EXPECT_EQ(ones[k], (64 - k) * (sum_of_ranks + ranks));
    EXPECT_EQ(twos[k], -2 * ones[k]);
  }
}

TEST_F(MessagesTest, StepsCarryMessagesToo) {
  Graph graph = instantiate(ring);
  graph.step();
  EXPECT_THAT(graph.read<int>("theirs"), ElementsAre(100 * left, 100 * left + 1));
}

TEST_F(MessagesTest, ADeviceLoopHoldsMessagesUnlessTheyGoThroughMpi) {
  const std::string text = R"(
params: {passes: 5}
buffers: {x: {type: i32, shape: 2, init: rank}, y: {type: i32, shape: 2}}
nodes:
  - repeat: passes
    nodes:
      - exchange: {send: x, to: (rank + 1) % ranks, receive: y, from: (rank - 1) % ranks}
      - allreduce: {buffer: y, op: max}
      - map: x = y + 1
)";
  if (ranks > 1 && !forces_nccl()) {
    Engine engine({.communicator = world, .transport = Transport::mpi});
    EXPECT_THAT([&] { (void)engine.instantiate(Pipeline::parse(text)); },
                ThrowsMessage<PipelineError>(HasSubstr("loop with 'for', or launch many times")));
    return;
  }
  Graph graph = instantiate(text);
  EXPECT_THAT(run(graph, "x"), Each(ranks + 4));
  graph.set("passes", 40);
  EXPECT_THAT(run(graph, "x"), Each(ranks + 44));
}

TEST_F(MessagesTest, MistakesInOneNodeAreRefused) {
  const std::string buffers = R"(buffers:
  x: {type: i32, shape: 4}
  y: {type: f32, shape: 4 * ranks}
  z: {type: c64, shape: 1}
nodes:
  - )";
  expect_refusal(buffers + "allgather: {from: x, to: y}", "allgather needs one type");
  expect_refusal(buffers + "allgather: {from: 'y[0:1]', to: y}", "elements in 'y', which is 1 for each");
  expect_refusal(buffers + "allreduce: {buffer: z, op: min}", "no least or greatest value");
  expect_refusal(buffers + "exchange: {send: x, to: rank, receive: x, from: rank}", "they overlap");
  expect_refusal(buffers + "exchange: {send: x, to: rank}", "the same node must receive");
  expect_refusal(buffers + "exchange: {send: x}", "it names the other rank");
}

class DisagreementTest : public MessagesTest {
 protected:
  void SetUp() override {
    if (ranks == 1) GTEST_SKIP() << "it takes two ranks";
  }
};

TEST_F(DisagreementTest, ItIsFoundWhenTheGraphIsBuilt) {
  const std::string x = "buffers: {x: {type: i32, shape: 1 + rank}}\nnodes:\n  - ";
  expect_refusal(x + "{id: total, allreduce: {buffer: x}}",
                 "p.yaml:3:5: error: the ranks disagree at node 'total': rank 0 takes the sum of 1 i32, but "
                 "rank 1 takes the sum of 2 i32");
  expect_refusal(x + "{broadcast: {buffer: 'x[0:1]'}, enabled: rank == 0}", "rank 1 has no message left");
  expect_refusal(x + "exchange: {send: x, to: (rank + 1) % ranks}", "rank 0 sends 1 i32 to rank 1, but");
  expect_refusal(x + "memset: {to: x, value: " + std::to_string(rank) + "}", "rank 1 has another pipeline");
}

TEST_F(DisagreementTest, HeadersAreComparedByTheirTextAndNotTheirPlace) {
  const test::ScratchFolder folder;
  const auto build_with = [&](int value) {
    folder.write("value.h", "constexpr int value = " + std::to_string(value) + ";\n");
    (void)shared_engine->instantiate(Pipeline::parse(R"(
      modules: {m: {source: "#include \"value.h\"\n__global__ void put(int* x) { *x = value; }"}}
      buffers: {x: {type: i32, shape: 1}}
      nodes: [{kernel: put, threads: 1, args: [x]}]
    )",
                                                     {.directory = folder.path()}));
  };
  build_with(1);
  EXPECT_THAT([&] { build_with(rank); }, ThrowsMessage<InputError>(HasSubstr("other kernels")));
}

TEST_F(DisagreementTest, AnUpdateOnOneRankStopsTheLaunchOnAllUntilItIsUndone) {
  Graph graph = instantiate(ring);
  if (rank == 1) graph["pass"].disable();
  for (int attempt = 0; attempt < 2; ++attempt)
    EXPECT_THAT([&] { graph.launch(); }, ThrowsMessage<InputError>(HasSubstr("disagree at node 'pass'")));
  EXPECT_EQ(graph.stats().launches, 0);
  if (rank == 1) graph["pass"].enable();
  EXPECT_THAT(run(graph, "theirs"), ElementsAre(100 * left, 100 * left + 1));
}

TEST_F(DisagreementTest, RanksThatMakeDifferentCallsAreTold) {
  Graph first = instantiate(ring);
  Graph second = instantiate(ring);
  EXPECT_THAT([&] { (rank == 1 ? second : first).launch(); },
              ThrowsMessage<InputError>(HasSubstr("rank 1 launches another graph than rank 0")));
  EXPECT_THAT([&] { rank == 1 ? (void)world.allgather("") : first.launch(); },
              ThrowsMessage<InputError>(HasSubstr("rank 0 launches a graph, while rank 1 shares")));
}

}  // namespace
}  // namespace hotgraph

int main(int argc, char** argv) {
  using namespace hotgraph;
  testing::InitGoogleTest(&argc, argv);
  const Communicator world = Communicator::world();
  Engine engine({.device = world.device(), .communicator = world});
  if (forces_nccl() && engine.backend() == Backend::cpu) {
    constexpr int skipped = 77;
    std::puts("skipped: NCCL needs a GPU");
    return world.finish(skipped);
  }
  shared_engine = &engine;
  return world.finish(RUN_ALL_TESTS());
}
