#include <fmt/core.h>

#include <chrono>
#include <filesystem>
#include <future>
#include <stdexcept>
#include <thread>

#include "runtime/support/files.hpp"
#include "tests/conformance/twin_test.hpp"

namespace hotgraph::conformance {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class Merging : public TwinTest {
 protected:
  [[nodiscard]] std::string pipeline(const std::string& nodes) {
    const std::filesystem::path source =
        std::filesystem::path{HOTGRAPH_SOURCE_DIR} / "tests/conformance/merging.cu";
    write("kernels.cu", read_file(source, std::size_t{1} << 20));
    return R"(
params: {n: 1000, gain: 0.3, other: 0.3, by: 0, stride: 1, on: true, rounds: 5}
modules: {m: {file: kernels.cu}}
buffers:
  a: {type: f32, shape: n + 24, init: {random: normal, seed: 1}}
  b: {type: f32, shape: n + 24, init: {random: normal, seed: 2}}
  c: {type: f32, shape: n + 24, init: {random: normal, seed: 3}}
  total: {type: i32, shape: 1}
nodes:
)" + nodes;
  }

  /// Returns whether there is an optimized executable.
  bool start_optimized(const std::string& nodes) {
    start(pipeline(nodes));
    return graph().optimize();
  }

  /// Launches both graphs, compares them, and returns whether the optimized executable ran.
  bool runs_optimized() {
    const std::uint64_t before = graph().stats().optimized_launches;
    expect_same_results();
    return graph().stats().optimized_launches > before;
  }

  /// Why the second of two kernels is not merged with the first, or "merged". Checks their results.
  std::string outcome(const std::string& first, const std::string& second) {
    start_optimized(
        fmt::format("  - {{id: first, kernel: {}}}\n  - {{id: second, kernel: {}}}", first, second));
    expect_same_results();
    expect_same_results();
    const Description description = graph().describe();
    if (description.not_merged.empty()) return description.fused.size() == 1 ? "merged" : "no reason";
    EXPECT_THAT(description.fused, IsEmpty());
    return description.not_merged.front().reason;
  }
};

INSTANTIATE_TEST_SUITE_P(On, Merging, testing::Values(Backend::cpu, Backend::cuda), backend_name);

constexpr const char* a_to_b = "scale, threads: n, args: [n, gain, a, b]";

TEST_P(Merging, TakesKernelsWhoseThreadsTouchTheirOwnElements) {
  for (const char* second : {
           "descend, threads: n, args: [n, gain, b, a]",
           "lower, threads: n, args: [n, gain, 0.7, b]",
           "scale, threads: 600, args: [600, gain, b, c]",
           "striding, threads: n, args: [n, b, c]",
           "jumbled, threads: n, args: [n, b, c]",
           "shifted, threads: n, args: [n, 0, b, c]",
           "shifted, threads: n, args: [n, 1, c, b]",
           "count, threads: n, args: [n, b, total]",
       })
    EXPECT_EQ(outcome(a_to_b, second), "merged") << second;
  EXPECT_EQ(outcome("striding, grid: 2, args: [n, a, b]", "striding, grid: 2, args: [n, b, a]"), "merged");
  EXPECT_EQ(outcome("image, threads: [30, 30], args: [30, 30, a, b]",
                    "image, threads: [30, 30], args: [30, 30, b, a]"),
            "merged");
}

TEST_P(Merging, LeavesKernelsThatNearlyDo) {
  for (const char* second : {
           "shifted, threads: n, args: [n, 1, b, c]",
           "strided, threads: n, args: [n, 2, b, c]",
           "wide, threads: n, args: [n, b, c]",
           "scale, threads: n, args: [n, gain, 'b[4:]', c]",
           "striding, grid: 2, args: [n, b, c]",
           "jumbled, grid: 2, args: [n, b, c]",
       })
    EXPECT_THAT(outcome(a_to_b, second), HasSubstr("another thread's elements of 'b'")) << second;
  EXPECT_THAT(outcome(a_to_b, "shifted, threads: n, args: [n, 0, c, 'a[1:]']"), HasSubstr("elements of 'a'"));
  EXPECT_THAT(outcome(a_to_b, "scale, threads: n, block: 128, args: [n, gain, b, c]"),
              HasSubstr("block size"));
  EXPECT_THAT(outcome("striding, grid: 2, args: [n, a, b]", "striding, grid: 3, args: [n, b, c]"),
              HasSubstr("elements of 'b'"));
  EXPECT_THAT(outcome("image, threads: [30, 30], args: [30, 30, a, b]",
                      "transposed, threads: [30, 30], args: [30, b, c]"),
              HasSubstr("elements of 'b'"));
  EXPECT_THAT(outcome("image, threads: [30, 30], args: [30, 30, a, b]",
                      "image, threads: [30, 30], args: [29, 30, b, c]"),
              HasSubstr("elements of 'b'"));
  EXPECT_THAT(outcome("count, threads: n, args: [n, a, total]", "add_count, threads: n, args: [n, total, c]"),
              HasSubstr("elements of 'total'"));
}

TEST_P(Merging, SaysWhatKeepsAKernelToItself) {
  const std::string first = "scale, grid: 1, args: [n, gain, a, b]";
  EXPECT_THAT(outcome(first, "leaves_before_barrier, grid: 1, args: [45, b, c]"),
              HasSubstr("returning early"));
  EXPECT_THAT(outcome(first, "leaves_before_vote, grid: 1, args: [45, b, c]"), HasSubstr("returning early"));
  EXPECT_THAT(outcome(first, "reverse, grid: 1, block: 40, shared: 160, args: [b, c]"),
              HasSubstr("whole warps"));
  EXPECT_THAT(outcome(first, "calls, grid: 1, args: [n, b]"), HasSubstr("'second' calls 'where()'"));
  EXPECT_THAT(outcome(first, "weighted, grid: 1, args: [n, b]"), HasSubstr("the variable 'weight'"));
  EXPECT_THAT(outcome(first, "scale, grid: 1, priority: -1, args: [n, gain, b, c]"), HasSubstr("'priority'"));
}

TEST_P(Merging, TakesAnyKernelsOfOneBlock) {
  ASSERT_TRUE(start_optimized(R"(
  - for: k
    to: 3
    nodes:
      - {kernel: reverse, grid: 1, block: [8, 8], shared: 256, args: [a, b]}
      - {kernel: block_sum, grid: 1, block: 96, args: [b, c]}
      - {kernel: shifted, grid: 1, block: 101, args: [n, 1, c, a]}
      - {kernel: transposed, grid: 1, block: [12, 12], args: [12, a, b]}
      - {reduce: 'c[0:1] = sum(b)'}
      - {kernel: reverse, grid: 1, block: 512, shared: 2048, args: [c, a]})"));
  EXPECT_THAT(fused(), ElementsAre(SizeIs(18)));
  EXPECT_TRUE(runs_optimized());
  EXPECT_TRUE(runs_optimized());
}

TEST_P(Merging, PutsIndependentKernelsSideBySide) {
  ASSERT_TRUE(start_optimized(R"(
  - {kernel: scale, threads: 300, confined: true, args: [300, gain, a, "b[0:300]"]}
  - {kernel: leaves_before_barrier, grid: 1, block: 64, confined: true, args: [45, a, "b[300:400]"]}
  - {kernel: image, threads: [20, 20], confined: true, args: [20, 20, a, "b[400:800]"]}
  - {kernel: count, threads: n, args: [n, a, total]}
  - {kernel: scale, threads: 7, args: [7, 2, a, c]})"));
  EXPECT_THAT(fused(), Contains(SizeIs(testing::Ge(4))));
  EXPECT_TRUE(runs_optimized());
}

std::string chain_of_pairs(int pairs) {
  return fmt::format(R"(
  - id: pair
    for: k
    to: {}
    nodes:
      - {{id: there, kernel: scale, threads: n, args: [n, gain, a, b]}}
      - {{id: back, kernel: scale, threads: n, args: [n, gain * 2, b, a]}}
  - {{id: last, kernel: scale, threads: n, enabled: on, args: [n, other, a, c]}}
  - {{id: shift, kernel: shifted, threads: n, args: [n, by, c, b]}})",
                     pairs);
}

TEST_P(Merging, FollowsSetsWhichThePlainExecutableGetsLater) {
  ASSERT_TRUE(start_optimized(chain_of_pairs(3)));
  for (const double gain : {0.1, 0.2, 0.2}) set({{"gain", gain}});
  set({{"other", 0.7}});
  set({{"gain", 0.4}, {"other", 0.9}});
  set({{"other", 0.6}});
  EXPECT_TRUE(runs_optimized());
  set({{"gain", 0.25}});
  graph().step();
  twin().step();
  set({{"gain", 0.35}});
  set({{"by", 1}});
  EXPECT_FALSE(runs_optimized());
  EXPECT_EQ(graph().stats().node_updates, twin().stats().node_updates);
  EXPECT_EQ(graph().stats().optimized_instantiations, 1);
}

TEST_P(Merging, ALongChainThatRepeatsFollowsASet) {
  ASSERT_TRUE(start_optimized(R"(
  - {id: each, for: k, to: 151, nodes: [{id: go, kernel: scale, threads: n, args: [n, gain, "a", "b"]}, {kernel: descend, threads: n, args: [n, gain, b, a]}]}
  - {kernel: scale, threads: n, args: [n, gain, a, b]})"));
  EXPECT_THAT(fused(), ElementsAre(SizeIs(303)));
  set({{"gain", 0.1}});
  EXPECT_TRUE(runs_optimized());
  edit("each[7]/go", "{args: [n, 0.2, a, b]}");
  EXPECT_FALSE(runs_optimized());
  ASSERT_TRUE(graph().optimize());
  set({{"gain", 0.15}});
  EXPECT_TRUE(runs_optimized());
}

TEST_P(Merging, FollowsSizesAndLearnsThatANodeIsToggled) {
  ASSERT_TRUE(start_optimized(chain_of_pairs(2)));
  for (const int n : {300, 2001}) {
    set({{"n", n}});
    EXPECT_TRUE(runs_optimized()) << n;
  }
  set({{"on", false}});
  expect_same_results();
  set({{"on", true}});
  ASSERT_TRUE(graph().optimize());
  for (const bool on : {false, true}) {
    set({{"on", on}});
    EXPECT_TRUE(runs_optimized()) << on;
  }
}

TEST_P(Merging, AnUpdateThatBreaksAProofFallsBackInPlace) {
  const std::vector<std::function<void()>> updates{
      [&] {
        set({{"by", 1}});
      },
      [&] { edit("last", "{args: [n, other, 'a[4:]', c]}"); },
      [&] { edit("last", "{block: 128}"); },
      [&] { edit("last", "{kernel: strided, args: [n, 2, a, c]}"); },
  };
  for (const auto& update : updates) {
    ASSERT_TRUE(start_optimized(chain_of_pairs(2) +
                                "\n  - {kernel: strided, threads: n, enabled: false, args: [n, 1, b, c]}"));
    EXPECT_TRUE(runs_optimized());
    update();
    EXPECT_FALSE(runs_optimized());
    EXPECT_THAT(fused(), IsEmpty());
    ASSERT_TRUE(graph().optimize());
    EXPECT_TRUE(runs_optimized());
    EXPECT_EQ(graph().stats().optimized_instantiations, 2);
  }
}

TEST_P(Merging, ANodeThatWasDisabledRunsOnceItIsEnabled) {
  start(pipeline(chain_of_pairs(1)));
  set({{"on", false}});
  ASSERT_TRUE(graph().optimize());
  set({{"on", true}});
  expect_same_results();
}

TEST_P(Merging, AnUnrolledWhileStopsAfterAnyNumberOfIterations) {
  for (const char* swap : {"", "swap: [a, b]"}) {
    ASSERT_TRUE(start_optimized(fmt::format(R"(
  - while: total[0] < rounds
    limit: 30
    on_limit: stop
    index: total
    {}
    nodes:
      - {{kernel: shifted, threads: n, args: [n, 1, a, b]}}
      - {{kernel: leaves_before_barrier, grid: 1, args: [45, b, c]}}
      - {{map: a = a + c}})",
                                            swap)));
    for (const int rounds : {0, 1, 2, 15, 16, 17, 3, 31}) {
      set({{"rounds", rounds}});
      EXPECT_TRUE(runs_optimized()) << rounds;
      EXPECT_THAT(graph().read<std::int32_t>("total"), ElementsAre(std::min(rounds, 30)));
    }
  }
}

TEST_P(Merging, AReductionThatItsFollowerFinishesGivesTheSameBitsAtEachSize) {
  set_policy("first");
  start(R"(
    params: {n: 5000}
    buffers:
      x: {type: f32, shape: n, init: {random: normal, seed: 1}}
      y: {type: f32, shape: n}
      s: {type: f32, shape: 1}
      t: {type: f32, shape: 1}
    nodes:
      - {id: first, reduce: s = sum(x * x)}
      - {id: norm, map: "y = x / s[0]"}
      - {id: second, reduce: t = max(y)}
      - {id: back, map: "x = x + y / t[0]"})");
  EXPECT_THAT(engine().print_ir(parse(R"(
    buffers: {x: {type: f32, shape: 5000}, s: {type: f32, shape: 1}}
    nodes: [{id: first, reduce: s = sum(x)}, {id: next, map: "x = x / s[0]"}])"),
                                "split-reductions"),
              HasSubstr("next (gathers first)"));
  for (const int n : {5000, 5003, 100, 9000, 40'000}) {
    set({{"n", n}});
    for (int launch = 0; launch < 2; ++launch) {
      graph().sync();
      twin().sync();
      EXPECT_TRUE(runs_optimized()) << n;
    }
  }
}

TEST_P(Merging, StartsByItselfAfterSomeLaunches) {
  set_policy("background");
  start(pipeline(chain_of_pairs(2)));
  EXPECT_FALSE(runs_optimized());
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{2};
  for (double gain = 0.5; !runs_optimized() && std::chrono::steady_clock::now() < deadline; gain *= 0.99)
    set({{"gain", gain}});
  EXPECT_GT(graph().stats().optimized_launches, 0);
  EXPECT_EQ(graph().stats().optimized_instantiations, 1);
  EXPECT_EQ(graph().stats().instantiations, 1);
}

// Loading the merged kernel would wait for the callback, which waits for the thread that launches.
TEST_P(Merging, NoLaunchWaitsForACallbackThatIsHeld) {
  set_policy("first");
  std::promise<void> gate;
  engine().register_callback("hold", [opened = gate.get_future().share()](const Call&) { opened.wait(); });
  start(pipeline(chain_of_pairs(2)));
  Graph holder = instantiate("nodes: [{host: hold}]", {.no_optimize = true});
  holder.launch();
  for (int k = 0; k < 20; ++k) {
    graph().launch();
    twin().launch();
  }
  gate.set_value();
  holder.sync();
  graph().sync();
  twin().sync();
  EXPECT_TRUE(runs_optimized());
}

TEST_P(Merging, CountingALoopsRoundsLeavesAFailureForTheNextSync) {
  engine().register_callback("fail", [](const Call&) { throw std::runtime_error("as asked"); });
  Graph failing = instantiate(R"(
    buffers: {x: {type: f32, shape: 1}}
    nodes: [{repeat: 3, nodes: [{map: x = x + 1}]}, {host: fail}])");
  failing.launch();
  EXPECT_TRUE(failing.optimize());
  EXPECT_THAT(error_of<LaunchError>([&] { failing.sync(); }), HasSubstr("as asked"));
}

TEST_P(Merging, LeavesADecisionInTheSameCudaGraphAsItsConditional) {
  engine().register_callback(
      "look",
      Callback{{.parameters = {{CallParameter::Kind::read}}, .takes_locks = true}, [](const Call&) {}});
  for (const char* split : {"graph: fetch, with: {p: x}", "host: look, args: [x]"}) {
    start(R"(
modules: {m: {source: "__global__ void count(float* s) { s[0] += 1; }"}}
buffers: {x: {type: f32, shape: 4, memory: managed}, s: {type: f32, shape: 1}, z: {type: f32, shape: 4}}
graphs: {fetch: {buffers: [p], nodes: [{prefetch: {buffer: p, to: device}}]}}
nodes:
  - {for: k, to: 8, nodes: [{kernel: count, grid: 1, block: 1, args: [s]}]}
  - {)" + std::string{split} +
          R"(}
  - {id: branch, if: "s[0] > 8", then: [{map: z = z + 1}]})");
    ASSERT_TRUE(graph().optimize()) << split;
    EXPECT_THAT(fused(), testing::Not(Contains(Contains("branch")))) << split;
    for (int launch = 0; launch < 3; ++launch) EXPECT_TRUE(runs_optimized()) << split;
    EXPECT_THAT(graph().read<float>("z"), testing::Each(2)) << split;
  }
}

TEST_P(Merging, NoLaunchWaitsForACallbackThatTakesLocks) {
  set_policy("background");
  std::promise<void> gate;
  engine().register_callback(
      "hold",
      Callback{{.takes_locks = true}, [opened = gate.get_future().share()](const Call&) { opened.wait(); }});
  Graph held = instantiate(R"(
    buffers: {x: {type: f32, shape: 1}}
    nodes: [{repeat: 3, nodes: [{map: x = x + 1}]}, {host: hold}])");
  for (int k = 0; k < 10; ++k) {
    held.launch();
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
  }
  gate.set_value();
  EXPECT_THAT(held.read<float>("x"), ElementsAre(30));
}

TEST_P(Merging, RefusesAnUnknownPolicy) {
  set_policy("often");
  EXPECT_THAT(error_of([&] { (void)instantiate("nodes: []"); }), HasSubstr("HOTGRAPH_OPTIMIZE is 'often'"));
}

}  // namespace
}  // namespace hotgraph::conformance
