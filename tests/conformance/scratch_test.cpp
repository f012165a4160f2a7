#include <fmt/core.h>

#include "tests/conformance/fixture.hpp"

namespace hotgraph::conformance {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class Scratch : public BackendTest {
 protected:
  /// `x` is 1 to 4, `y` is for results, and `t` and `u` are scratch.
  static std::string with_nodes(const std::string& nodes) {
    return R"(
params: {n: 4, k: 2, on: true}
buffers:
  x: {type: f32, shape: n, init: i + 1}
  y: {type: f32, shape: n}
  t: {type: f32, shape: n, scratch: true}
  u: {type: f32, shape: n, scratch: true}
nodes:)" + nodes +
           "\n";
  }

  /// Launches twice, so that anything left by a launch would show in the next.
  static std::vector<float> result(Graph& graph) {
    graph.launch();
    return run(graph, "y");
  }

  static std::string sixteen_maps() {
    std::string text = "params: {n: 1027}\nbuffers:\n  x: {type: f32, shape: n}\n";
    std::string nodes = "nodes:\n";
    const auto name = [](int k) { return k % 16 == 0 ? "x" : fmt::format("t{}", k); };
    for (int k = 1; k <= 16; ++k) {
      if (k < 16) text += fmt::format("  t{}: {{type: f32, shape: n, scratch: true}}\n", k);
      nodes += fmt::format("  - {{id: s{}, map: {} = {} + 1}}\n", k, name(k), name(k - 1));
    }
    return text + nodes;
  }
};

INSTANTIATE_TEST_SUITE_P(On, Scratch, testing::Values(Backend::cpu, Backend::cuda), backend_name);

TEST_P(Scratch, IsOutOfTheCallersReach) {
  const std::string text = with_nodes(" [{map: t = x}, {map: y = t}]");
  Graph graph = instantiate(text);
  std::vector<float> values(4);
  const auto refused = [](const std::string& action) {
    return AllOf(HasSubstr("p.yaml:"), HasSubstr("cannot " + action + " buffer 't': it is a scratch buffer"));
  };
  EXPECT_THAT(error_of([&] { (void)graph.read("t"); }), refused("read"));
  EXPECT_THAT(error_of([&] { graph.save("t", folder() / "t.npy"); }), refused("read"));
  EXPECT_THAT(error_of([&] { graph.write("t", values); }), refused("write to"));
  EXPECT_THAT(error_of([&] { (void)graph.buffer("t"); }), refused("export"));
  EXPECT_THAT(error_of([&] { graph.bind("t", external_memory(values.data(), 4)); }), refused("bind"));
  EXPECT_THAT(error_of([&] {
                (void)instantiate(text, {.bind = {{"t", external_memory(values.data(), 4)}}});
              }),
              refused("bind"));
  EXPECT_THAT(error_of([&] {
                (void)instantiate(text, {.inputs = {{"t", "t.npy"}}});
              }),
              refused("load a file into"));

  graph.reset();
  graph.reset({"t"});
  EXPECT_TRUE(graph.describe("t").scratch);
  EXPECT_FALSE(graph.describe("y").scratch);
  EXPECT_THAT(result(graph), ElementsAre(1, 2, 3, 4));
}

TEST_P(Scratch, WhatALaunchHasNotWrittenIsZero) {
  // `u` is dead by then, and leaves its values in the memory that `t` takes over.
  const auto after = [&](const std::string& writer) {
    Graph graph = instantiate(with_nodes(fmt::format(R"(
  - {{kernel: next, threads: n, args: [n, x, u]}}
  - memcpy: {{from: u, to: y}}
  - {{id: fence, kernel: mul, threads: n, args: [n, 0, y]}}
  - {{after: fence, {}}}
  - {{kernel: saxpy, threads: n, args: [n, 1, t, y]}}
  - {{kernel: next, threads: n, args: [n, y, t]}})",
                                                     writer)));
    return result(graph);
  };
  EXPECT_THAT(after("map: t = x"), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(after("map: t = x, enabled: false"), Each(0));
  EXPECT_THAT(after("map: \"t[0:0] = 1\""), Each(0));
  EXPECT_THAT(after("map: \"t[1:3] = 1\""), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(after("map: t = t + 1"), Each(1));
  EXPECT_THAT(after("kernel: next, threads: k, args: [k, x, t]"), ElementsAre(2, 3, 0, 0));
  EXPECT_THAT(after("kernel: next, threads: 0, args: [n, x, t]"), Each(0));
  EXPECT_THAT(after("if: \"x[0] > 1\", then: [{map: t = x}]"), Each(0));
  EXPECT_THAT(after("switch: k, cases: [[{map: t = 1}], [{map: t = 2}]]"), Each(0));
  EXPECT_THAT(after("repeat: 0, nodes: [{map: t = x}]"), Each(0));
  EXPECT_THAT(after("repeat: 19, nodes: [{map: t = t + 1}]"), Each(19));
}

TEST_P(Scratch, KeepsItsValuesFromOneIterationToTheNextAndThroughSwap) {
  Graph graph = instantiate(with_nodes(R"(
  - {repeat: k, swap: [t, u], nodes: [{map: u = t + x}]}
  - map: y = 10 * t + u)"));
  EXPECT_THAT(result(graph), ElementsAre(21, 42, 63, 84));
  graph.set("k", 1);
  EXPECT_THAT(result(graph), ElementsAre(10, 20, 30, 40));
  graph.set("k", 0);
  EXPECT_THAT(result(graph), Each(0));
}

TEST_P(Scratch, WhatOnlyTheNextIterationReadsIsStoredAndKeptFromOthers) {
  Graph graph = instantiate(with_nodes(R"(
  - while: true
    limit: 3
    on_limit: stop
    nodes:
      - map: t = t + x
      - map: y = t
      - memcpy: {from: y, to: u}
      - {kernel: mul, threads: n, args: [n, 10, u]}
      - memcpy: {from: u, to: y})"));
  EXPECT_THAT(result(graph), ElementsAre(30, 60, 90, 120));
}

TEST_P(Scratch, AFusedKernelStoresNoneOfSixteenTemporaries) {
  Graph graph = instantiate(sixteen_maps());
  EXPECT_THAT(graph.describe().fused, ElementsAre(SizeIs(16)));
  EXPECT_THAT(run(graph, "x"), Each(16));
  graph.step();
  EXPECT_THAT(graph.read<float>("x"), Each(32));
  graph["s10"].disable();
  EXPECT_THAT(run(graph, "x"), Each(6));
  EXPECT_EQ(graph.describe().scratch_bytes, 0);

  graph["s10"].update(Field::parse("{map: \"t10 = t9[0] + 1\", enabled: true}"));
  graph["s10"].enable();
  EXPECT_THAT(run(graph, "x"), Each(22));
  EXPECT_THAT(graph.describe().fused, SizeIs(2));
  EXPECT_EQ(graph.describe().scratch_bytes, 1027 * sizeof(float));

  EXPECT_THAT(graph.set("n", 5).resized, SizeIs(16));
  EXPECT_THAT(run(graph, "x"), Each(38));
  EXPECT_EQ(graph.describe().scratch_bytes, 5 * sizeof(float));
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(Scratch, TheLastEnabledNodeOfAFusionStillNeedsNoMemory) {
  Graph graph = instantiate(with_nodes(" [{map: t = x, enabled: on}, {map: y = t + 1}]"));
  graph.set("on", false);
  EXPECT_THAT(result(graph), Each(1));
  EXPECT_EQ(graph.describe().scratch_bytes, 0);
}

TEST_P(Scratch, AFusionMayConvertAndReduceWithNoArrayInMemory) {
  Graph graph = instantiate(R"(
    params: {on: true}
    buffers: {y: {type: f32, shape: 1}, t: {type: i16, shape: 37, scratch: true}, u: {type: f64, shape: 37, scratch: true}}
    nodes: [{map: t = i, enabled: on}, {map: u = t / 2 + 1}, {reduce: y = sum(u)}])");
  EXPECT_THAT(result(graph), ElementsAre(370));
  graph.set("on", false);
  EXPECT_THAT(result(graph), ElementsAre(37));
  EXPECT_EQ(graph.describe().scratch_bytes, 0);
}

TEST_P(Scratch, TwoPartsOfOneRowKeepTheirMemory) {
  Graph graph = instantiate(R"(
    buffers: {w: {type: f32, shape: [1, 4], init: i}, y: {type: f32, shape: 2}, t: {type: f32, shape: 2, scratch: true}}
    nodes: [{map: "t = w[0, 0:2]"}, {map: "y = 10 * t + w[0, 2:4]"}])");
  EXPECT_THAT(result(graph), ElementsAre(2, 13));
}

TEST_P(Scratch, EachUseOfAGraphHasItsOwnLocalsAndTheyTakeTurnsAtMemory) {
  Graph graph = instantiate(R"(
    params: {n: 4, rows: 4}
    graphs:
      stage:
        buffers: [v]
        locals: {sum: {type: f32, shape: up.size}, up: {type: f32, shape: v.size}}
        nodes:
          - {kernel: next, threads: v.size, args: [v.size, v, up]}
          - {kernel: saxpy, threads: v.size, args: [v.size, 1, up, sum]}
          - memcpy: {from: sum, to: v}
    buffers: {y: {type: f32, shape: n}}
    nodes:
      - memset: {to: y}
      - {id: each, for: j, to: 8, nodes: [{id: use, graph: stage, with: {v: y}}]}
      - {id: part, graph: stage, with: {v: "y[0:rows]"}, enabled: rows <= n})");
  EXPECT_THAT(result(graph), Each(9));
  EXPECT_TRUE(graph.describe("each[3]/use/up").scratch);
  EXPECT_EQ(graph.describe().scratch_bytes, sizeof(float) * 2 * 4);

  // The slice is out of range now, and so the locals of the disabled use have no size.
  graph.set("n", 3);
  EXPECT_THAT(result(graph), ElementsAre(8, 8, 8));
  graph.set("rows", 1);
  EXPECT_THAT(result(graph), ElementsAre(9, 8, 8));
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(Scratch, CanBeDeclaredInCode) {
  Pipeline pipeline;
  pipeline.add_buffer("y", {.type = ElementType::f32, .shape = 2})
      .add_buffer("t", {.type = ElementType::f32, .shape = 2, .scratch = true})
      .add_graph("g", {.nodes = {Field::parse("{map: own = own + t + 1}"), Field::parse("{map: y = own}")},
                       .locals = {{"own", {.type = ElementType::f32, .shape = 2}}}})
      .add_node("use", ChildFields{.graph = "g"});
  Graph graph = engine().instantiate(pipeline);
  EXPECT_THAT(result(graph), Each(1));
  EXPECT_TRUE(graph.describe("t").scratch);
}

TEST_P(Scratch, AnImportedFileKeepsItsOwn) {
  write("lib.yaml", with_nodes(" [{map: t = t + x}, {memcpy: {from: t, to: y}}]"));
  const std::string text =
      "graphs: {lib: {file: lib.yaml}}\nbuffers: {y: {type: f32, shape: 4}}\nnodes: [{graph: lib, with: ";
  Graph graph = instantiate(text + "{y: y}}]");
  EXPECT_THAT(result(graph), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(error_of([&] { (void)instantiate(text + "{t: y}}]"); }),
              HasSubstr("'t' is a scratch buffer of graph 'lib', and cannot be bound"));
}

TEST_P(Scratch, AnEditThatLengthensALifetimeMovesTheBufferInPlace) {
  Graph graph = instantiate(with_nodes(R"(
  - {kernel: next, threads: n, args: [n, x, t]}
  - {kernel: next, threads: n, args: [n, t, y]}
  - {id: first, kernel: next, threads: n, args: [n, y, u]}
  - {id: second, kernel: next, threads: n, args: [n, u, y]})"));
  EXPECT_THAT(result(graph), ElementsAre(5, 6, 7, 8));
  EXPECT_EQ(graph.describe().scratch_bytes, 16);

  graph["second"].update(Field::parse("{args: [n, t, y]}"));
  EXPECT_THAT(result(graph), ElementsAre(3, 4, 5, 6));
  graph["second"].update(Field::parse("{args: [n, u, y]}"));
  graph["first"].update(Field::parse("{args: [k, y, u]}"));
  EXPECT_THAT(result(graph), ElementsAre(5, 6, 1, 1));
  graph.set("k", 3);
  EXPECT_THAT(result(graph), ElementsAre(5, 6, 7, 1));
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(Scratch, AFailedUpdateLeavesTheLayoutAsItWas) {
  Graph graph =
      instantiate(with_nodes(R"( [{memcpy: {from: "x[0:k]", to: "t[0:k]"}}, {memcpy: {from: t, to: y}}])"));
  EXPECT_THAT(error_of([&] { graph.set({{"n", 6}, {"k", 7}}); }), HasSubstr("out of range"));
  EXPECT_THAT(result(graph), ElementsAre(1, 2, 0, 0));
  EXPECT_EQ(graph.describe().scratch_bytes, 16);
}

TEST_P(Scratch, AReloadAddsOneOrMakesABufferOneInPlace) {
  const auto text = [&](const char* keys) {
    return fmt::format(
        "buffers: {{y: {{type: f32, shape: 2}}, t: {{type: f32, shape: 2, {}}}}}\n"
        "nodes: [{{kernel: add, threads: 2, args: [2, 1, t]}}, {{memcpy: {{from: t, to: y}}}}]\n",
        keys);
  };
  Graph graph = instantiate(text("scratch: false"));
  EXPECT_THAT(result(graph), Each(2));
  EXPECT_THAT(graph.update(parse(text("scratch: true"))).dropped, ElementsAre("contents of buffer 't'"));
  EXPECT_THAT(result(graph), Each(1));
  EXPECT_THAT(graph.update(parse(text("scratch: true"))).nodes, IsEmpty());
  EXPECT_THAT(graph.update(parse(text("init: 5"))).dropped, IsEmpty());
  EXPECT_THAT(result(graph), Each(7));
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(Scratch, ClearOpsKeepTheirPlacesAfterAReloadHasMovedNodes) {
  const std::string grow = "{id: grow, kernel: add, threads: n, args: [n, 1, t]}";
  const std::string copy = "{id: copy, memcpy: {from: x, to: u}}";
  const std::string last = "{memcpy: {from: t, to: y}}";
  const auto listing = [&](const std::string& first, const std::string& second) {
    return with_nodes(fmt::format(" [{}, {}, {}]", first, second, last));
  };
  Graph graph = instantiate(listing(grow, copy));
  graph.update(parse(listing(copy, grow)));
  // With the ids exchanged, this fits only by position.
  graph.update(parse(listing("{id: copy, kernel: add, threads: n, args: [n, 2, t]}",
                             "{id: grow, memcpy: {from: x, to: u}}")));
  EXPECT_THAT(result(graph), Each(2));
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(Scratch, AStoredPointerStaysGoodInLaterLaunches) {
  const std::string text = with_nodes(R"(
  - {id: keep, kernel: keep, threads: 1, block: 1, args: [t], enabled: launch == 0}
  - {id: write, map: t = x, enabled: on}
  - {id: other, memset: {to: u, value: 10}}
  - memcpy: {from: u, to: y}
  - {kernel: chase, threads: n, block: n, args: [y]}
modules:
  m:
    source: |
      __device__ float* kept;
      __global__ void keep(float* a) { kept = a; }
      __global__ void chase(float* y) { y[threadIdx.x] += kept[threadIdx.x]; kept[threadIdx.x] = 100; })");
  Graph graph = instantiate(text);
  EXPECT_THAT(result(graph), ElementsAre(11, 12, 13, 14));
  graph["keep"].update(Field::parse("{args: [null]}"));
  EXPECT_THAT(result(graph), ElementsAre(11, 12, 13, 14));
  graph.set("on", false);
  EXPECT_THAT(result(graph), Each(10));
  graph.update(parse(text));
  EXPECT_THAT(result(graph), Each(10));
}

TEST_P(Scratch, WorksWithLibrariesHostNodesAndEveryKindOfMemory) {
  Graph graph = instantiate(R"(
    params: {beta: 0.0}
    buffers:
      a: {type: f32, init: [[1, 2], [3, 4]]}
      c: {type: f32, shape: [2, 2], scratch: true}
      pinned: {type: f32, shape: 3, scratch: true, memory: pinned}
      managed: {type: u8, shape: 3, scratch: true, memory: managed}
      y: {type: f32, shape: 3}
    nodes:
      - gemm: {a: a, b: a, c: c, beta: beta}
      - memcpy: {from: "c[1]", to: "pinned[0:2]"}
      - {host: print, args: [pinned]}
      - map: managed = managed + 1
      - memcpy: {from: pinned, to: y}
      - map: y = y + managed)");
  EXPECT_THAT(result(graph), ElementsAre(16, 23, 1));
  graph.set("beta", 1.0, {.allow_rebuild = true});
  EXPECT_THAT(result(graph), ElementsAre(16, 23, 1));
  EXPECT_THAT(printed(), AllOf(SizeIs(4), Each(HasSubstr("15"))));
}

TEST_P(Scratch, IsClearedInAProfileToo) {
  Graph graph = instantiate(with_nodes(R"(
  - {id: grow, kernel: saxpy, threads: n, args: [n, 1, x, t]}
  - {id: skipped, memcpy: {from: x, to: u}, enabled: false}
  - {id: also, kernel: saxpy, threads: n, args: [n, 1, t, u]}
  - {id: out, memcpy: {from: u, to: y}})"));
  const Profile times = profile(graph, {.launches = 2});
  EXPECT_EQ(times.nodes.front().calls, 1);
  EXPECT_THAT(graph.read<float>("y"), ElementsAre(1, 2, 3, 4));
}

}  // namespace
}  // namespace hotgraph::conformance
