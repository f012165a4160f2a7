// `gemm` and `fft` nodes, against the definitions in library_reference.hpp.
#include <fmt/core.h>

#include <array>
#include <limits>
#include <map>
#include <random>

#include "tests/conformance/library_reference.hpp"

namespace hotgraph::conformance {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

HOTGRAPH_BACKEND_SUITE(Gemm);
HOTGRAPH_BACKEND_SUITE(Fft);

const std::vector<std::pair<const char*, const char*>> gemm_types{
    {"f16", "f16"}, {"f16", "f32"}, {"bf16", "bf16"}, {"bf16", "f32"},
    {"f32", "f32"}, {"f64", "f64"}, {"c64", "c64"},   {"c128", "c128"}};

constexpr const char* product_node = "{id: g, enabled: on, gemm: *product}";

/// `batched` holds the names of the buffers that have three axes.
std::string gemm_pipeline(std::string_view type, std::string_view result_type, std::string_view batched = "",
                          std::string_view nodes = product_node) {
  const auto batch = [&](char name) { return batched.find(name) == std::string_view::npos ? "" : "batch, "; };
  return fmt::format(R"yaml(
    params: {{m: 3, n: 5, k: 4, batch: 2, alpha: 1.0, beta: 0.0, ta: false, tb: false, on: true, passes: 3}}
    buffers:
      a: {{type: {0}, shape: [{2}"select(ta, k, m)", "select(ta, m, k)"]}}
      b: {{type: {0}, shape: [{3}"select(tb, n, k)", "select(tb, k, n)"]}}
      c: {{type: {1}, shape: [{4}m, n]}}
    x-product: &product {{a: a, b: b, c: c, alpha: alpha, beta: beta, transpose_a: ta, transpose_b: tb}}
    graphs: {{inner: {{nodes: [{6}]}}}}
    nodes: [{5}])yaml",
                     type, result_type, batch('a'), batch('b'), batch('c'), nodes, product_node);
}

/// Launches on new contents, and expects exactly `times` products.
void expect_product(Graph& graph, int times = 1) {
  const Product product{graph.get("alpha").as_float(), graph.get("beta").as_float(),
                        graph.get("ta").as_bool(), graph.get("tb").as_bool()};
  const Tensor a = scramble(graph, "a");
  const Tensor b = scramble(graph, "b");
  Tensor c = scramble(graph, "c");
  for (int done = 0; done < times; ++done) c = product.of(a, b, c);
  graph.launch();
  EXPECT_TRUE(is_close(read_tensor(graph, "c"), c, 0));
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(Gemm, EveryTypeBatchAndTranspositionIsExact) {
  for (const auto& [type, result_type] : gemm_types) {
    for (const char* batched : {"", "abc", "ac", "bc", "c"}) {
      Graph graph = instantiate(gemm_pipeline(type, result_type, batched));
      expect_product(graph);
      for (const int flags : {1, 2, 3}) {
        SCOPED_TRACE(fmt::format("{} to {}, batched '{}', flags {}", type, result_type, batched, flags));
        graph.set({{"ta", (flags & 1) != 0}, {"tb", (flags & 2) != 0}, {"alpha", -2.0}, {"beta", 0.5}});
        expect_product(graph);
      }
    }
  }
}

TEST_P(Gemm, WhatIsScaledByZeroIsNotRead) {
  for (const auto& [type, result_type] : gemm_types) {
    for (const char* batch : {"", "2, "}) {
      Graph graph = instantiate(fmt::format(R"yaml(
        params: {{size: 1, beta: 0.0, held: 0.0}}
        buffers:
          a: {{type: {0}, shape: [{2}size, 8 * size], init: nan}}
          b: {{type: {0}, shape: [{2}8 * size, size], init: inf}}
          c: {{type: {1}, shape: [{2}size, size]}}
        nodes: [{{memset: {{to: c, value: held}}}}, {{gemm: {{a: a, b: b, c: c, alpha: 0, beta: beta}}}}])yaml",
                                            type, result_type, batch));
      for (const int size : {1, 5, 64}) {
        for (const double beta : {0.0, 1.0, 2.0}) {
          graph.set({{"size", size}, {"beta", beta}, {"held", beta == 0 ? std::nan("") : 3}});
          graph.launch();
          EXPECT_THAT(read_tensor(graph, "c").values, testing::Each(Number{3 * beta}))
              << type << " to " << result_type << ", size " << batch << size << ", beta " << beta;
        }
      }
    }
  }
}

TEST_P(Gemm, EverySizeUpdatesInPlace) {
  // A long `k` makes cuBLAS split the sums, with more kernels.
  const std::vector<std::array<int, 4>> sizes{
      {1, 1, 1, 1}, {2, 0, 5, 4}, {1, 33, 17, 9},   {1, 8, 8, 4096}, {3, 1, 64, 64},
      {0, 2, 2, 2}, {2, 3, 4, 0}, {1, 1, 1, 50000}, {1, 64, 1, 999}, {5, 16, 16, 16}};
  for (const char* type : {"f16", "f32", "c128"}) {
    Graph graph = instantiate(gemm_pipeline(type, type == std::string{"f16"} ? "f32" : type, "abc"),
                              {.params = {{"m", 0}, {"beta", 2.0}}});
    for (const auto [batch, m, n, k] : sizes) {
      SCOPED_TRACE(fmt::format("{}: {} x {} x {} x {}", type, batch, m, n, k));
      graph.set({{"batch", batch}, {"m", m}, {"n", n}, {"k", k}});
      expect_product(graph);
    }
  }
}

TEST_P(Gemm, LargeProductsUpdateInPlace) {
  if (!on_gpu()) GTEST_SKIP() << "it is about cuBLAS's kernels, which come with clusters of many sizes";
  Graph graph = instantiate(R"(
    params: {m: 1, n: 1, k: 1, on: true}
    buffers:
      a: {type: bf16, shape: [m, k], init: i // k % 5}
      b: {type: bf16, shape: [k, n], init: i % n % 7}
      c: {type: f32, shape: [m, n]}
    nodes: [{enabled: on, gemm: {a: a, b: b, c: c}}]
    checks: [{buffer: c, equals: i // n % 5 * (i % n % 7) * k}]
  )");
  const std::vector<std::array<int, 3>> sizes{{1024, 1024, 512}, {4096, 16, 256}, {128, 128, 8192},
                                              {2048, 512, 64},   {3, 5, 7},       {64, 4096, 256}};
  for (const bool via_disabled : {false, true}) {
    for (const auto [m, n, k] : sizes) {
      graph.set({{"m", m}, {"n", n}, {"k", k}, {"on", !via_disabled}});
      graph.launch();
      graph.set("on", true);
      graph.launch();
      EXPECT_EQ(graph.check().at(0).failure.message, "") << m << " x " << n << " x " << k;
    }
  }
}

TEST_P(Gemm, ASizeSeenBeforeGivesTheBitsOfANewGraph) {
  const std::string pipeline = fmt::format(R"(
    params: {{rows: 1, on: true}}
    buffers:
      a: {{type: bf16, shape: [200, {0}], init: {{random: normal, seed: 1}}}}
      b: {{type: bf16, shape: [{1}, {0}], init: {{random: normal, seed: 2}}}}
      c: {{type: bf16, shape: [200, {1}]}}
    nodes:
      - memset: {{to: c}}
      - {{enabled: on, gemm: {{a: "a[0:rows]", b: b, c: "c[0:rows]", transpose_b: true}}}})",
                                           on_gpu() ? 4096 : 8, on_gpu() ? 576 : 8);
  const std::vector sizes{1, 2, 3, 16, 17, 64, 200};
  std::map<int, std::vector<std::byte>> expected;
  for (const int rows : sizes) {
    Graph fresh = instantiate(pipeline, {.params = {{"rows", rows}}});
    fresh.launch();
    expected[rows] = fresh.read("c").bytes;
  }

  Graph graph = instantiate(pipeline);
  std::minstd_rand random;
  for (int step = 0; step < 100; ++step) {
    const int rows = sizes[random() % sizes.size()];
    const bool on = random() % 4 != 0;
    graph.set({{"rows", rows}, {"on", on}});
    if (random() % 3 == 0) continue;
    graph.launch();
    const std::vector<std::byte> result = graph.read("c").bytes;
    ASSERT_TRUE(result == (on ? expected[rows] : std::vector<std::byte>(result.size()))) << "step " << step;
  }
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(Gemm, RunsAndUpdatesInChildrenBranchesAndLoops) {
  const std::vector<std::pair<std::string, int>> places{
      {product_node, 1},
      {"{graph: inner}", 1},
      {fmt::format("{{if: passes > 0, then: [{0}], else: [{{gemm: *product}}]}}", product_node), 1},
      {fmt::format("{{switch: passes - 2, cases: [[], [{}]]}}", product_node), 1},
      {fmt::format("{{repeat: passes, nodes: [{}]}}", product_node), 3},
      {"{repeat: 2, nodes: [{repeat: passes, nodes: [{graph: inner}]}]}", 6}};
  for (const auto& [nodes, times] : places) {
    SCOPED_TRACE(nodes);
    Graph graph =
        instantiate(gemm_pipeline("f32", "f32", "", nodes), {.params = {{"on", false}, {"beta", 1}}});
    expect_product(graph, 0);
    graph.set("on", true);
    expect_product(graph, times);
    graph.set({{"k", 2048}, {"alpha", 3.0}});
    expect_product(graph, times);
    graph.set({{"on", false}, {"k", 7}});
    expect_product(graph, 0);
    graph.set("on", true);
    expect_product(graph, times);
  }
}

TEST_P(Gemm, QueuedLaunchesKeepTheirOwnScaleAndSlices) {
  Graph graph = instantiate(R"(
    buffers:
      a: {type: f32, shape: [1, 3000], init: 1}
      b: {type: f32, shape: [3000, 1], init: 2}
      c: {type: f32, shape: [4, 1]}
    nodes: [{gemm: {a: a, b: b, c: "c[launch:launch + 1]", alpha: launch + 1}}]
  )");
  for (int launch = 0; launch < 4; ++launch) graph.launch();
  EXPECT_THAT(graph.read<float>("c"), ElementsAre(6000, 12000, 18000, 24000));
}

TEST_P(Gemm, ParallelNodesDoNotShareAWorkspace) {
  Graph graph = instantiate(R"(
    buffers:
      a: {type: f32, shape: [8, 4096], init: 1}
      b: {type: f32, shape: [8, 4096, 8], init: i // (4096 * 8)}
      c: {type: f32, shape: [8, 8, 8]}
    nodes: [{for: j, from: 0, to: 8, nodes: [{gemm: {a: a, b: "b[j]", c: "c[j]", beta: 1}}]}]
    checks: [{buffer: c, equals: i // 64 * 4096 * 3}]
  )");
  for (int launch = 0; launch < 3; ++launch) graph.launch();
  EXPECT_EQ(graph.check().at(0).failure.message, "");
}

TEST_P(Gemm, TakesVectorsAndIgnoresOldContentsWhenBetaIsZero) {
  Graph graph = instantiate(R"(
    buffers:
      m: {type: f32, shape: [2, 3], init: i}
      x: {type: f32, shape: 3, init: [1, 0, 2]}
      y: {type: f32, shape: 2}
      z: {type: f32, shape: 3}
    nodes: [{gemm: {a: m, b: x, c: y}}, {gemm: {a: y, b: m, c: z}}]
  )");
  graph.write("y", std::vector<float>(2, std::numeric_limits<float>::quiet_NaN()));
  EXPECT_THAT(run(graph, "z"), ElementsAre(39, 56, 73));
}

TEST_P(Gemm, AMismatchIsRefusedAndChangesNothing) {
  Graph graph = instantiate(R"(
    params: {k: 3}
    buffers:
      a: {type: f32, shape: [2, k], init: 1}
      b: {type: f32, shape: [3, 2], init: 1}
      c: {type: f32, shape: [2, 2]}
    nodes: [{gemm: {a: a, b: b, c: c}}]
  )");
  EXPECT_THAT(error_of([&] { graph.set("k", 4); }),
              HasSubstr("'a' has shape [2, 4] and 'b' has shape [3, 2]"));
  EXPECT_THAT(run(graph, "c"), Each(3));
}

std::string fft_pipeline(std::string_view from, std::string_view to,
                         std::string_view nodes = "{graph: inner}") {
  const bool is_half = from.front() != to.front();
  const auto last = [&](std::string_view type) {
    return is_half && type.front() == 'c' ? "n // 2 + 1" : "n";
  };
  return fmt::format(R"yaml(
    params: {{batch: 2, planes: 3, rows: 4, n: 6, axes: 1, inverse: {}, on: true}}
    buffers:
      x: {{type: {}, shape: [batch, planes, rows, {}]}}
      y: {{type: {}, shape: [batch, planes, rows, {}]}}
    graphs: {{inner: {{nodes: [{{enabled: on, fft: {{from: x, to: y, axes: axes, inverse: inverse}}}}]}}}}
    nodes: [{}])yaml",
                     to.front() == 'f', from, last(from), to, last(to), nodes);
}

void expect_transform(Graph& graph) {
  const ElementType from = graph.describe("x").type;
  const auto axes = static_cast<std::size_t>(graph.get("axes").as_int());
  const Tensor x = scramble(graph, "x");
  const Tensor old = scramble(graph, "y");
  const Tensor want = !graph.get("on").as_bool() ? old
                      : !is_complex(from)        ? fourier_from_real(x, axes)
                      : !is_complex(graph.describe("y").type)
                          ? fourier_to_real(x, axes, old.shape.back())
                          : fourier(x, axes, graph.get("inverse").as_bool());
  graph.launch();
  EXPECT_TRUE(is_close(read_tensor(graph, "y"), want, part_type(from) == ElementType::f32 ? 1e-5 : 1e-12));
  EXPECT_TRUE(is_close(read_tensor(graph, "x"), x, 0));
  EXPECT_EQ(graph.stats().instantiations, 1);
}

const std::vector<std::pair<std::string, std::string>> fft_types{
    {"c64", "c64"}, {"c128", "c128"}, {"f32", "c64"}, {"f64", "c128"}, {"c64", "f32"}, {"c128", "f64"}};

TEST_P(Fft, EveryTypeSizeAndNumberOfAxesUpdatesInPlace) {
  // Large primes take cuFFT the most kernels.
  const std::vector<std::array<int, 5>> sizes{{2, 3, 4, 6, 1}, {2, 3, 4, 6, 2},   {2, 3, 4, 6, 3},
                                              {1, 4, 5, 7, 3}, {0, 1, 1, 8, 1},   {1, 1, 1, 1, 1},
                                              {1, 2, 1, 2, 3}, {1, 1, 1, 257, 1}, {1, 1, 131, 4, 2}};
  for (const auto& [from, to] : fft_types) {
    Graph graph = instantiate(fft_pipeline(from, to), {.params = {{"batch", 0}}});
    for (const auto [batch, planes, rows, n, axes] : sizes) {
      SCOPED_TRACE(
          fmt::format("{} to {}: [{}, {}, {}, {}], {} axes", from, to, batch, planes, rows, n, axes));
      graph.set({{"batch", batch}, {"planes", planes}, {"rows", rows}, {"n", n}, {"axes", axes}});
      expect_transform(graph);
      if (from != to) continue;
      graph.set("inverse", !graph.get("inverse").as_bool());
      expect_transform(graph);
    }
  }
}

TEST_P(Fft, RunsAndUpdatesInBranchesAndLoops) {
  for (const char* nodes : {"{if: n > 0, then: [{graph: inner}]}", "{repeat: 2, nodes: [{graph: inner}]}"}) {
    SCOPED_TRACE(nodes);
    Graph graph = instantiate(fft_pipeline("c64", "f32", nodes), {.params = {{"on", false}}});
    expect_transform(graph);
    graph.set("on", true);
    expect_transform(graph);
    graph.set({{"n", 9}, {"axes", 2}});
    expect_transform(graph);
    graph.set("on", false);
    expect_transform(graph);
  }
}

TEST_P(Fft, ALongSignalComesBackAfterEveryResize) {
  Graph graph = instantiate(R"(
    params: {n: 8}
    buffers:
      x: {type: f64, shape: n, init: 1 + sin(i)}
      spectrum: {type: c128, shape: n // 2 + 1}
      y: {type: f64, shape: n}
    nodes: [{fft: {from: x, to: spectrum}}, {fft: {from: spectrum, to: y}}]
    checks: [{buffer: y, equals: 1 + sin(i), atol: 1e-9}]
  )");
  for (const int n : on_gpu() ? std::vector{1 << 20, 100'003, 2 * 100'003, 48'000} : std::vector{6000}) {
    graph.set("n", n);
    graph.launch();
    EXPECT_EQ(graph.check().at(0).failure.message, "") << n;
  }
}

TEST_P(Fft, WorksInPlaceAndOnRealSlicesAtOddOffsets) {
  Graph graph = instantiate(R"(
    buffers:
      x: {type: f32, shape: 5, init: [9, 1, 2, 3, 4]}
      spectrum: {type: c64, shape: 3}
      y: {type: f32, shape: 6, init: 7}
      z: {type: c64, shape: 2, init: [3, 1]}
    nodes:
      - fft: {from: "x[1:5]", to: spectrum}
      - fft: {from: spectrum, to: "y[1:5]"}
      - fft: {from: z, to: z}
  )");
  EXPECT_THAT(run(graph, "y"), ElementsAre(7, 1, 2, 3, 4, 7));
  EXPECT_THAT(read_tensor(graph, "spectrum").values, ElementsAre(10.0, Number(-2, 2), -2.0));
  EXPECT_THAT(read_tensor(graph, "z").values, ElementsAre(4.0, 2.0));
}

}  // namespace
}  // namespace hotgraph::conformance
