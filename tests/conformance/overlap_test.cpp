// Programmatic edges keep the order. These kernels let their followers start at once and then dawdle, so a
// follower that did not wait would be caught at every launch.
#include <fmt/core.h>

#include "tests/conformance/fixture.hpp"
#include "tests/conformance/foreign_kernel.hpp"

namespace hotgraph::conformance {
namespace {

using testing::Each;

// Each step adds 1. `next` reads through the non-coherent cache, from another block's part of the buffer.
constexpr const char* overlap_source = R"(
#define INDEX const int i = blockIdx.x * blockDim.x + threadIdx.x
__device__ void dawdle(int cycles) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  for (const long long start = clock64(); clock64() - start < cycles;) {}
}
__global__ void next(int n, int cycles, const unsigned* __restrict__ from, unsigned* __restrict__ to) {
  INDEX;
  const unsigned value = min(__ldg(from + i), __ldg(from + (i + 777) % n));
  dawdle(cycles);
  to[i] = value + 1;
}
__global__ void bump(unsigned* to, unsigned amount) {
  INDEX;
  const unsigned value = to[i];
  dawdle(20000);
  to[i] = value + amount;
}
// The first `dawdle` keeps the assembler from moving a fetch above the wait, which would cost the edge.
__global__ void fetch(int n, cudaTextureObject_t from, unsigned* to) {
  INDEX;
  dawdle(1);
  const unsigned value = min(tex1Dfetch<unsigned>(from, i), tex1Dfetch<unsigned>(from, (i + 777) % n));
  dawdle(20000);
  to[i] = value + 1;
}
__global__ void paint(cudaTextureObject_t from, cudaSurfaceObject_t to) {
  INDEX;
  dawdle(1);
  const unsigned value = tex1D<unsigned>(from, i);
  dawdle(20000);
  surf1Dwrite(value + 1, to, 4 * i);
}
__global__ void join(const unsigned* __restrict__ x, const unsigned* __restrict__ y, unsigned* to) {
  INDEX;
  to[i] = min(x[i], y[i]) + 1;
})";

std::string overlapping(std::string_view nodes) {
  return fmt::format(R"(
    params: {{blocks: 1, first: true, second: true, sized: 1, fused: true, passes: 19}}
    let: {{n: 256 * blocks}}
    modules: {{m: {{file: k.cu}}, debug: {{file: k.cu, options: [-G]}}, foreign: {{file: add.ptx}}}}
    x-words: &words {{type: u32, shape: n, init: 0}}
    buffers: {{a: *words, b: *words, c: *words, d: *words}}
    x-launch: &launch {{module: m, threads: n}}
    graphs:
      steps:
        nodes:
          - {{<<: *launch, kernel: next, args: [n, 20000, a, b]}}
          - {{<<: *launch, kernel: bump, args: [b, 1], enabled: first}}
          - {{id: swapped, kernel: bump, module: m, threads: n, args: [b, 1], enabled: second}}
          - {{kernel: bump, module: m, threads: n * sized, args: [b, 1]}}
          - {{map: b = b + 1}}
          - {{map: b = b + 1, enabled: fused}}
          - {{map: b = b + 1}}
          - {{<<: *launch, kernel: next, args: [n, 10000, b, c]}}
          - {{<<: *launch, kernel: next, args: [n, 40000, b, d]}}
          - {{<<: *launch, kernel: join, args: [c, d, b]}}
          - {{<<: *launch, kernel: next, args: [n, 20000, b, c]}}
          - {{<<: *launch, kernel: bump, args: [c, 1], enabled: first}}
          - memcpy: {{from: c, to: d}}
          - {{<<: *launch, kernel: next, args: [n, 20000, d, a]}}
          - {{<<: *launch, kernel: bump, args: [a, 1], enabled: second}}
    nodes: [{}])",
                     nodes);
}

class Overlap : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped()) return;
    write("k.cu", overlap_source);
    write("add.ptx", add_ptx);
  }

  /// Launches a few times from zeros, and expects every step of every pass to have counted.
  static void expect_order(Graph& graph, std::int64_t passes = 1) {
    constexpr int launches = 10;
    const auto flag = [&](const char* name) { return graph.get(name).as_int(); };
    graph.reset();
    for (int launch = 0; launch < launches; ++launch) graph.launch();
    const std::int64_t steps = 7 + 2 * flag("first") + 2 * flag("second") + flag("sized") + flag("fused");
    EXPECT_THAT(graph.read<std::uint32_t>("a"), Each(launches * passes * steps));
  }
};
INSTANTIATE_TEST_SUITE_P(On, Overlap, testing::Values(Backend::cuda), backend_name);

ParamValues switches(int bits) {
  return {
      {"first", (bits & 1) != 0}, {"second", (bits & 2) != 0}, {"sized", bits >> 2 & 1}, {"fused", bits < 8}};
}

TEST_P(Overlap, TheTextureCacheHoldsNothingFromBeforeTheWait) {
  Graph graph = instantiate(overlapping(R"({for: k, to: 20, nodes: [
      {<<: *launch, kernel: fetch, args: [n, {texture: a}, b]}, {<<: *launch, kernel: fetch, args: [n, {texture: b}, a]},
      {<<: *launch, kernel: paint, args: [{texture: a}, {surface: c}]},
      {<<: *launch, kernel: paint, args: [{texture: c}, {surface: a}]}]})"),
                            {.params = {{"blocks", 100}}});
  for (int launch = 0; launch < 10; ++launch) graph.launch();
  graph.optimize();
  EXPECT_THAT(run<std::uint32_t>(graph, "a"), Each(11 * 20 * 4));
}

TEST_P(Overlap, OrderHoldsAcrossDisabledEmptyAndFusedNodesInDiamondsAndLoops) {
  const std::vector<std::pair<const char*, int>> places{
      {"{graph: steps}", 1},
      {"{if: passes > 0, then: [{graph: steps}]}", 1},
      {"{repeat: passes // 6, nodes: [{graph: steps}]}", 3}};
  for (const auto& [nodes, passes] : places) {
    for (const int start : {7, 8}) {
      Graph graph = instantiate(overlapping(nodes), {.params = switches(start)});
      for (int step = 0; step < 32; ++step) {
        SCOPED_TRACE(fmt::format("{}, from {}, step {}", nodes, start, step));
        graph.set(switches((start + step) % 16));
        graph.set("blocks", step < 16 ? 1 : 300);
        expect_order(graph, passes);
      }
      EXPECT_EQ(graph.stats().instantiations, 1);
    }
  }
}

TEST_P(Overlap, OrderHoldsAcrossThePassesOfAnUnrolledLoop) {
  Graph graph = instantiate(
      overlapping(
          "{repeat: passes, swap: [a, b], nodes: [{<<: *launch, kernel: next, args: [n, 20000, a, b]}]}"),
      {.params = {{"blocks", 300}}});
  for (const int passes : {0, 1, 16, 19, 100}) {
    graph.set("passes", passes);
    graph.reset();
    EXPECT_THAT(run<std::uint32_t>(graph, "a"), Each(passes));
  }
}

TEST_P(Overlap, AKernelThatDoesNotWaitGetsPlainEdgesWhenItIsSwappedIn) {
  const auto driver = cuda::load_driver();
  CUcontext context{};
  static_cast<void>(engine().device_name());
  driver->check(driver->cuDevicePrimaryCtxRetain(&context, 0), "retaining the context");
  driver->check(driver->cuCtxSetCurrent(context), "switching the context");
  engine().register_kernel("mine", external_kernel<unsigned*, unsigned>(load_add(*driver)));
  driver->check(driver->cuCtxSetCurrent(nullptr), "switching the context");
  int architecture = 0;
  driver->check(driver->cuDeviceGetAttribute(&architecture, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0),
                "asking about the GPU");

  for (const char* node : {"kernel: bump, module: debug, args: [b, 1]", "kernel: mine, args: [b, 1]",
                           "kernel: add, module: foreign, args: [b, {u32: 1}]"}) {
    std::string text = overlapping("{graph: steps}");
    const std::string_view own = "kernel: bump, module: m, threads: n, args: [b, 1], enabled";
    const Pipeline original = parse(text);
    const Pipeline swapped =
        parse(text.replace(text.find(own), own.size(), fmt::format("{}, threads: n, enabled", node)));
    for (const bool no_optimize : {false, true}) {
      SCOPED_TRACE(fmt::format("{}, no_optimize {}", node, no_optimize));
      Graph graph = engine().instantiate(original, {.no_optimize = no_optimize});
      graph.launch();
      const UpdateReport report = graph.update(swapped);
      expect_order(graph);
      EXPECT_EQ(report.in_place, no_optimize || architecture < 9);
      EXPECT_EQ(report.reason.value_or("").find("programmatic edges") == std::string::npos, report.in_place);
      EXPECT_EQ(graph.stats().instantiations, report.in_place ? 1 : 2);

      Graph idle = engine().instantiate(swapped, {.params = {{"second", false}}, .no_optimize = no_optimize});
      idle.set("second", true);
      expect_order(idle);
      EXPECT_EQ(idle.stats().instantiations, 1);
    }
  }
}

TEST_P(Overlap, AKernelSwappedInForOneWithClustersRunsEveryBlock) {
  Graph graph = instantiate(R"(
    modules:
      m:
        source: |
          #if __CUDA_ARCH__ < 900
          #define __cluster_dims__(...)
          #endif
          __global__ void __cluster_dims__(2, 1, 1) pairs(int* y) { y[blockIdx.x] += 1; }
          __global__ void singles(int* y) { y[blockIdx.x] += 10; }
    buffers: {y: {type: i32, shape: 4}}
    nodes: [{kernel: singles, grid: 1, block: 1, args: [y]}, {id: k, kernel: pairs, grid: 4, block: 1, args: [y]}]
  )");
  graph.launch();
  graph["k"].disable();
  graph.launch();
  graph["k"].as_kernel().update({.kernel = "singles", .grid = 3});
  graph["k"].enable();
  EXPECT_THAT(run<std::int32_t>(graph, "y"), testing::ElementsAre(41, 11, 11, 1));
}

}  // namespace
}  // namespace hotgraph::conformance
