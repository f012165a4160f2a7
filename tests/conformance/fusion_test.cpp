#include <fmt/core.h>

#include "tests/conformance/twin_test.hpp"

namespace hotgraph::conformance {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

class Fusion : public TwinTest {
 protected:
  /// Around the limits of a pack, a warp and a block, and with many elements for each thread.
  [[nodiscard]] std::vector<int> sizes() const {
    return {0, 1, 7, 33, 2048, 4099, on_gpu() ? 9'000'001 : 20'001};
  }
};

INSTANTIATE_TEST_SUITE_P(On, Fusion, testing::Values(Backend::cpu, Backend::cuda), backend_name);

constexpr const char* fusible_chain = R"(
    params: {n: 5, k: 0, a: 0.3}
    buffers:
      x: {type: f32, shape: n + k, init: i % 1000 * 0.37}
      y: {type: f32, shape: n, init: 1}
      total: {type: f32, shape: 1}
      mean: {type: f32, shape: 1}
    nodes:
      - {id: scale, map: "x[k:] = x[k:] * a"}
      - {id: shift, map: "y = x[k:] + y"}
      - {id: sum, reduce: total = sum(y)}
      - {id: divide, map: "mean = total / (n + 1) * 2"}
)";

TEST_P(Fusion, EverySizeAndAlignmentGivesTheSameBits) {
  start(fusible_chain);
  for (const int n : sizes()) {
    for (const int k : {0, 1}) {
      set({{"n", n}, {"k", k}});
      ASSERT_THAT(fused(), ElementsAre(SizeIs(n == 0 ? 2 : 4)));
      expect_same_results();
    }
  }
}

TEST_P(Fusion, LongIntegersKeepTheirDigitsAndATotalMustFitItsTarget) {
  start(R"(
      params: {gain: 1.0}
      buffers:
        k: {type: i32, shape: 3, init: 2**24 + 1}
        y: {type: i32, shape: 3}
        total: {type: i32, shape: 1}
      nodes:
        - {id: scale, map: y = k * gain}
        - {id: add, reduce: total = sum(y)}
  )");
  EXPECT_THAT(fused(), ElementsAre(SizeIs(2)));
  expect_same_results();
  EXPECT_THAT(graph().read<std::int32_t>("total"), ElementsAre(3 * ((1 << 24) + 1)));

  set({{"gain", 100}});
  EXPECT_THAT(launch_and_compare(),
              testing::AllOf(HasSubstr("'add'"), HasSubstr("5033165100, does not fit")));
}

TEST_P(Fusion, ValuesAreRoundedToTheirBuffersBetweenStatements) {
  start(R"(
      params: {n: 1}
      buffers:
        x: {type: f32, shape: n, init: i % 4000 * 0.173 - 300}
        half: {type: f16, shape: n}
        byte: {type: u8, shape: n}
        wide: {type: f64, shape: n}
        z: {type: c64, shape: n}
        count: {type: i64, shape: 1}
        most: {type: f64, shape: 1}
      nodes:
        - map: half = x
        - map: byte = half
        - map: x = exp(x / 100) + byte
        - map: wide = log(x)
        - map: z = z * z + sin(x)
        - reduce: count = sum(byte)
        - reduce: most = max(tanh(wide))
  )");
  for (const int n : sizes()) {
    set({{"n", n}});
    ASSERT_THAT(fused(), ElementsAre(SizeIs(n == 0 ? 2 : 7)));
    expect_same_results();
  }
}

TEST_P(Fusion, AnyPartsCanBeDisabled) {
  start(fusible_chain);
  const std::vector<std::string> ids{"scale", "shift", "sum", "divide"};
  for (unsigned mask = 0; mask < 16; ++mask) {
    std::vector<std::string> enabled;
    for (std::size_t k = 0; k < ids.size(); ++k) {
      const bool is_on = (mask >> k & 1) != 0;
      if (is_on) enabled.push_back(ids[k]);
      change([&](Graph& either) { return is_on ? either[ids[k]].enable() : either[ids[k]].disable(); });
    }
    EXPECT_EQ(fused(), enabled.size() < 2 ? decltype(fused()){} : decltype(fused()){enabled});
    expect_same_results();
  }
}

TEST_P(Fusion, AnEditSplitsTheKernelAndAnotherJoinsItAgain) {
  start(fusible_chain);
  edit("shift", "{map: 'y = x[0] + y'}");
  EXPECT_THAT(fused(), ElementsAre(ElementsAre("shift", "sum", "divide")));
  expect_same_results();

  edit("shift", "{map: 'y = x[k:] - y'}");
  EXPECT_THAT(fused(), ElementsAre(SizeIs(4)));
  set({{"a", 2}});
  expect_same_results();
}

TEST_P(Fusion, AReloadPutsAKernelOfTheUsersInThePlaceOfAPart) {
  const auto save = [&](const char* middle) {
    return write("p.yaml",
                 fmt::format("params: {{a: 2.0}}\nbuffers: {{x: {{type: f32, shape: 3}}}}\n"
                             "nodes: [{{map: x = 1}}, {{map: x = x + a}}, {{{}}}, {{map: x = x + a}}]",
                             middle));
  };
  Graph graph = engine().instantiate(Pipeline::load(save("map: x = x + a")));
  EXPECT_THAT(run(graph, "x"), Each(7));

  save("kernel: mul, threads: 3, args: [3, a, x]");
  EXPECT_TRUE(graph.reload().in_place);
  EXPECT_THAT(graph.describe().fused, ElementsAre(SizeIs(2)));
  for (const float a : {2.0F, 3.0F, 2.0F}) {
    graph.set("a", a);
    EXPECT_THAT(run(graph, "x"), Each((1 + a) * a + a));
  }

  save("map: x = x + a");
  graph.reload();
  EXPECT_THAT(graph.describe().fused, ElementsAre(SizeIs(4)));
  EXPECT_THAT(run(graph, "x"), Each(7));
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(Fusion, AFailedUpdateChangesNothing) {
  start(fusible_chain);
  EXPECT_THAT(error_of([&] { graph().apply(Transaction{}.set("a", 9).disable("sum").set("k", -1)); }),
              HasSubstr("out of range"));
  EXPECT_THAT(fused(), ElementsAre(SizeIs(4)));
  expect_same_results();
}

TEST_P(Fusion, MisalignedMemoryOfTheCallerIsBoundInPlace) {
  start(fusible_chain);
  change([&](Graph& either) {
    const ExportedBuffer lent = instantiate("buffers: {x: {type: f32, shape: 6, init: i + 0.1}}").buffer("x");
    return either.bind("y", external_memory(static_cast<float*>(lent.address) + 1, 5, lent.owner));
  });
  EXPECT_THAT(fused(), ElementsAre(SizeIs(4)));
  expect_same_results();
}

TEST_P(Fusion, SlicesOfOneRowShareAKernelOnlyWhileTheyCoincide) {
  start(R"(
      params: {k: 0}
      buffers: {m: {type: f32, shape: [2, 9], init: i}, y: {type: f32, shape: 8}}
      nodes: [{map: "m[1, 0:8] = m[1, 0:8] * 2"}, {map: "y = m[1, k:k+8] + y"}]
  )");
  for (const int k : {0, 1, 0}) {
    set({{"k", k}});
    EXPECT_THAT(fused(), SizeIs(1 - k));
    expect_same_results();
  }
}

TEST_P(Fusion, TheFirstFailingNodeIsNamed) {
  start(R"(
      params: {n: 9000, early: -1, late: -1, last: 1}
      buffers: {x: {type: i32, shape: n}, y: {type: i32, shape: n}, s: {type: i32, shape: 1}}
      nodes:
        - {id: first, map: x = 50 // (i - early)}
        - {id: second, map: y = x // (i - late)}
        - {id: sum, reduce: s = sum(y - y)}
        - {id: test, if: "1 // (s[0] + last) > 0", then: [{memset: {to: y, value: 3}}]}
  )");
  EXPECT_THAT(fused(), ElementsAre(SizeIs(4)));
  set({{"early", 8999}, {"late", 0}, {"last", 0}});
  EXPECT_THAT(launch_and_compare(), HasSubstr("'first'"));
  set({{"early", -1}});
  EXPECT_THAT(launch_and_compare(), HasSubstr("'second'"));
  set({{"late", -1}});
  EXPECT_THAT(launch_and_compare(), HasSubstr("'test'"));
  set({{"last", 1}});
  expect_same_results();
}

TEST_P(Fusion, ALoopMakesTheSamePasses) {
  start(R"(
      params: {n: 1, most: 40}
      buffers:
        x: {type: f64, shape: n, init: i % 5 + 1}
        norm: {type: f64, shape: 1, init: 9}
        next: {type: f64, shape: 1}
        passes: {type: i32, shape: 1}
      nodes:
        - {map: x = x + 1}
        - {reduce: norm = max(x)}
        - id: loop
          while: norm[0] > 0.5
          limit: most
          index: passes
          swap: [norm, next]
          nodes: [{map: "x = x / (2 + passes[0]) * 0.9"}, {reduce: next = max(x)}]
        - {repeat: most, nodes: [{map: x = x * 1.01}]}
  )");
  for (const int n : {0, 1, 5000}) {
    set({{"n", n}});
    expect_same_results();
  }
  EXPECT_THAT(fused(), SizeIs(3));
  set({{"most", 1}});
  EXPECT_THAT(launch_and_compare(), HasSubstr("'limit' of 1"));
}

TEST_P(Fusion, SteppingRunsEachNodeByItself) {
  Graph stepped = instantiate(fusible_chain);
  stepped.step();
  Graph launched = instantiate(fusible_chain);
  EXPECT_EQ(stepped.read<float>("mean"), run(launched, "mean"));
}

}  // namespace
}  // namespace hotgraph::conformance
