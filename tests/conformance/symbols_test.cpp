// Buffers that take their type from a module: its variables and its structs. Also `prefetch`.
#include <fmt/core.h>

#include "hotgraph/array_files.hpp"
#include "tests/conformance/twin_test.hpp"

namespace hotgraph::conformance {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Symbols : public TwinTest {
 protected:
  Graph load(const std::string& source, const std::string& pipeline) {
    write("k.cu", source);
    return engine().instantiate(Pipeline::load(write("p.yaml", pipeline)));
  }

  std::string error_in(const std::string& source, const std::string& pipeline) {
    return error_of([&] { load(source, "modules: {m: {file: k.cu}}\n" + pipeline); });
  }
};
INSTANTIATE_TEST_SUITE_P(On, Symbols, testing::Values(Backend::cpu, Backend::cuda), backend_name);

TEST_P(Symbols, ABufferTakesTheTypeShapeAndInitialiserOfItsVariable) {
  Graph graph = load(R"(
    struct Light { float power; short ids[2]; };
    __constant__ float taps[2][3] = {{1, 2, 3}, {4, 5, 6}};
    __constant__ Light lights[5];
    namespace stats { __device__ unsigned long long count = 7; }
    __device__ float4 colours[2];
    __managed__ int shared[3] = {8, 9};
    __global__ void k() { if (threadIdx.x == 4) stats::count += taps[1][2], shared[2] = 1; }
  )",
                     R"(
    modules: {m: {file: k.cu}}
    buffers:
      taps: {symbol: taps}
      lights: {symbol: lights}
      count: {symbol: "stats::count", module: m}
      colours: {symbol: colours}
      shared: {symbol: shared}
      copy: {type: f32, shape: "taps.shape[1]"}
    graphs: {twice: {buffers: [x], nodes: [{map: x = 2 * x}, {kernel: k, grid: 1, block: lights.size}]}}
    nodes:
      - {graph: twice, with: {x: "taps[1]"}}
      - memcpy: {from: "taps[1]", to: copy}
      - {repeat: 2, nodes: [{memcpy: {from: "shared[2:3]", to: "shared[1:2]"}}]}
  )");
  EXPECT_THAT(graph.describe("taps").shape, ElementsAre(2, 3));
  EXPECT_THAT(graph.describe("colours").shape, ElementsAre(2, 4));
  EXPECT_EQ(graph.describe("lights").structure->name, "Light");
  EXPECT_EQ(graph.describe("shared").memory, MemoryKind::managed);

  EXPECT_THAT(run(graph, "copy"), ElementsAre(8, 10, 12));
  EXPECT_THAT(graph.read<std::uint64_t>("count"), ElementsAre(19));
  EXPECT_THAT(graph.read<int>("shared"), ElementsAre(8, 1, 1));
  graph.reset({"taps"});
  EXPECT_THAT(run<std::uint64_t>(graph, "count"), ElementsAre(31));
  graph.reset();
  EXPECT_THAT(graph.read<float>("taps"), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(error_of([&] { (void)graph.buffer("taps"); }), HasSubstr("moves at a recompile"));
}

TEST_P(Symbols, ContentsOutliveARecompileUnlessTheVariableOrItsInitChanges) {
  const std::string source = R"(
    __constant__ int taps[N] = {5};
    __global__ void k(int* y) { y[0] = taps[0] * GAIN + taps[N - 1]; }
  )";
  const auto pipeline = [](const std::string& init) {
    return "params: {n: 2, gain: 10}\nmodules: {m: {file: k.cu, defines: {N: n, GAIN: gain}}}\n"
           "buffers: {y: {type: i32, shape: 1}, taps: {symbol: taps" +
           init +
           "}}\n"
           "nodes: [{kernel: k, grid: 1, block: 1, args: [y]}]";
  };
  Graph graph = load(source, pipeline(", init: i + 1"));
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(12));

  graph.write("taps", std::vector{3, 4});
  EXPECT_THAT(graph.set("gain", 100).dropped, IsEmpty());
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(304));
  EXPECT_THAT(graph.set("n", 3).resized, ElementsAre("taps"));
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(103));
  graph.write("taps[0]", std::vector{7});
  graph.reset();
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(103));

  write("p.yaml", pipeline(""));
  EXPECT_THAT(graph.reload().refilled, ElementsAre("taps"));
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(500));
  save_array(folder() / "t.npy", graph.read("taps"));
  graph.write("taps", std::vector{1, 1, 1});
  write("k.cu", source + "\n    __device__ int added;");
  write("p.yaml", pipeline(", file: t.npy"));
  graph.reload();
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(500));
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(Symbols, AVariableThatANewBufferFillsIsListed) {
  const std::string start = "modules: {m: {file: k.cu}}\nnodes: [{kernel: k, grid: 1, block: 1}]\n";
  Graph graph = load("__device__ int a, b; __global__ void k() { ++a, ++b; }", start);
  graph.launch();
  write("p.yaml", start + "buffers: {filled: {symbol: a, init: 5}, kept: {symbol: b}}");
  EXPECT_THAT(graph.reload().dropped, ElementsAre("contents of variable 'a' of module 'm'"));
  EXPECT_THAT(graph.read<int>("filled"), ElementsAre(5));
  EXPECT_THAT(graph.read<int>("kept"), ElementsAre(1));
}

TEST_P(Symbols, AFailedReloadLeavesAVariableThatItWouldHaveFilled) {
  const std::string start = "modules: {m: {file: k.cu}}\nbuffers: ";
  Graph graph = load("__device__ int z;", start + "{a: {symbol: z, init: 5}}");
  graph.write("a", std::vector{6});
  write("half.csv", "0.5");
  write("p.yaml", start + "{b: {symbol: z, init: 5}, c: {type: i32, file: half.csv}}");
  EXPECT_THAT(error_of([&] { graph.reload(); }), HasSubstr("half.csv"));
  EXPECT_THAT(graph.read<int>("a"), ElementsAre(6));

  write("half.csv", "1");
  graph.reload();
  EXPECT_THAT(graph.read<int>("b"), ElementsAre(5));
}

TEST_P(Symbols, AStructComesFromTheModuleThatDefinesItAndFollowsItsDefines) {
  save_array(folder() / "p.bin", {ElementType::u8, {32}, std::vector<std::byte>(32)});
  Graph graph = load("struct P { float a[N]; };", R"(
    params: {n: 2}
    modules: {opaque: {source: "struct P; __global__ void z(P*) {}"}, m: {file: k.cu, defines: {N: n}}}
    buffers: {p: {type: {struct: P}, file: p.bin}}
    nodes: [{kernel: z, grid: 1, block: 1, args: [p]}]
  )");
  EXPECT_THAT(graph.describe("p").shape, ElementsAre(4, 8));
  graph.set("n", 4);
  EXPECT_THAT(graph.describe("p").shape, ElementsAre(2, 16));
}

TEST_P(Symbols, ReadersOfAConstantSeeEachNewValueInLoopsAndWhenOptimized) {
  Graph graph = load(R"(
    __constant__ int c[512];
    __global__ void check(const int* n, int* counts) {
      atomicAdd(counts + (c[3] != *n || c[threadIdx.x * 7 % 512] != *n), 1);
    }
    __global__ void spread(int* to, const int* n) { to[threadIdx.x] = *n; }
  )",
                     R"(
    params: {blocks: 1}
    modules: {m: {file: k.cu}}
    buffers:
      c: {symbol: c}
      n: {type: i32, shape: 1}
      staged: {type: i32, shape: 512}
      counts: {type: i32, shape: 2}
    graphs:
      round:
        nodes:
          - map: n = n + 1
          - {id: write, map: "c = n[0]"}
          - &check {kernel: check, grid: blocks, block: 32, args: [n, counts]}
          - map: n = n + 1
          - {kernel: spread, grid: 1, block: 512, args: [c, n]}
          - *check
          - map: n = n + 1
          - map: staged = n[0]
          - memcpy: {from: staged, to: c}
          - *check
    nodes: [{id: once, graph: round}, {repeat: 20, nodes: [{graph: round}]}]
  )");
  const int blocks = on_gpu() ? 264 : 1;
  const int launches = on_gpu() ? 100 : 1;
  graph.set("blocks", blocks);
  for (int launch = 0; launch < 2 * launches; ++launch) {
    if (launch == launches) graph.optimize();
    graph.launch();
  }
  EXPECT_THAT(graph.read<int>("counts"), ElementsAre(2 * launches * 21 * 3 * blocks * 32, 0));
}

TEST_P(Symbols, KernelsOfTheModuleFollowAWriteButNotEachOther) {
  const Graph graph = load("__constant__ float w; __global__ void k(float* y) { *y = w; }", R"(
    modules: {m: {file: k.cu}}
    buffers: {w: {symbol: w}, y: {type: f32, shape: 1}, z: {type: f32, shape: 1}}
    nodes:
      - {id: first, memset: {to: w}}
      - {id: y, kernel: k, grid: 1, block: 1, args: [y]}
      - {id: z, kernel: k, grid: 1, block: 1, args: [z], writes: []}
      - {id: last, memset: {to: w}}
  )");
  EXPECT_THAT(edges_of(graph), ElementsAre("first>y", "first>z", "y>last", "z>last"));
}

TEST_P(Symbols, AVariableThatCannotBeABufferIsRefused) {
  const std::string source = "__constant__ const int fixed = 1; __device__ int a, b;";
  EXPECT_THAT(error_in(source, "buffers: {x: {symbol: c}}"), HasSubstr("no module has a __constant__"));
  EXPECT_THAT(error_in("__constant__ int weights[2];", "buffers: {x: {symbol: wieghts}}"),
              HasSubstr("did you mean 'weights'?"));
  EXPECT_THAT(error_in(source, "buffers: {x: {symbol: fixed}}"), HasSubstr("it is const"));
  EXPECT_THAT(error_in(source, "buffers: {x: {symbol: a, type: f32}}"), HasSubstr("is not the variable's"));
  EXPECT_THAT(error_in(source, "buffers: {x: {symbol: a}, y: {symbol: a}}"),
              HasSubstr("another buffer already"));
  EXPECT_THAT(
      error_in(source,
               "buffers: {x: {symbol: a}, y: {symbol: b}}\nnodes: [{repeat: 2, swap: [x, y], nodes: []}]"),
      HasSubstr("by name"));
  EXPECT_THAT(error_of([&] {
                load(source, "modules: {m: {file: k.cu, defines: {N: x.size}}}\nbuffers: {x: {symbol: a}}");
              }),
              HasSubstr("need the size of a buffer"));
  Pipeline unbuilt = Pipeline::parse(
      "modules: {m: {source: '__device__ int a;'}}\nbuffers: {x: {symbol: a}}\n"
      "nodes: [{id: n, memset: {to: x}, enabled: x.size > 1}]");
  EXPECT_THAT(error_of([&] { (void)unbuilt["n"].enabled(); }), HasSubstr("ask a graph"));
}

constexpr const char* node_source = R"(
  struct Base { char tag; };
  struct Node : Base { double weight; int links[3]; unsigned red : 1, depth : 9; };
  struct Other { double x[4]; };
  __global__ void grow(Node* nodes, int n) {
    if (threadIdx.x < n) nodes[threadIdx.x].weight += threadIdx.x + 1;
  }
  __global__ void other(Other*) {}
)";

TEST_P(Symbols, ABufferOfStructsCountsAndSlicesThem) {
  Graph graph = load(node_source, R"(
    params: {n: 3}
    modules: {m: {file: k.cu}}
    buffers:
      nodes: {type: {struct: Node}, shape: n}
      numbers: {view: nodes, type: f64}
      again: {view: "numbers[1:]", type: {struct: Node}, shape: n - 1}
      weights: {type: f64, shape: nodes.size}
    nodes:
      - {kernel: grow, grid: 1, block: 32, args: [nodes, nodes.size]}
      - {kernel: grow, grid: 1, block: 32, args: ["again[1]", 1]}
      - memcpy: {from: "numbers[:, 1]", to: weights}
  )");
  EXPECT_THAT(run<double>(graph, "weights"), ElementsAre(1, 2, 4));
  graph.set("n", 4);
  EXPECT_THAT(run<double>(graph, "weights"), ElementsAre(2, 4, 8, 4));

  const Array nodes = graph.read("nodes");
  EXPECT_THAT(nodes.shape, ElementsAre(4, 32));
  std::vector<std::string> members;
  for (const StructType::Member& member : nodes.structure->members)
    members.push_back(fmt::format("{} {}{} at {}", member.name, to_string(member.type),
                                  to_string(member.shape), member.offset));
  EXPECT_THAT(members,
              ElementsAre("tag i8[] at 0", "weight f64[] at 8", "links i32[3] at 16", "red u8[2] at 28"));

  write("k.cu",
        std::string{node_source}.replace(std::string_view{node_source}.find("int links"), 3, "float"));
  EXPECT_THAT(graph.reload().dropped, ElementsAre("contents of buffer 'nodes'"));
}

TEST_P(Symbols, TheSaveAndLoadCallbacksKeepStructsByMember) {
  Graph graph = load("struct A { int x, y; }; struct B { int y, x; };", R"(
    modules: {m: {file: k.cu}}
    buffers:
      given: {type: i32, init: [[1, 2], [3, 4]]}
      a: {view: given, type: {struct: A}, shape: 2}
      b: {type: {struct: B}, shape: 1}
      got: {view: b, type: i32}
    nodes:
      - {id: out, host: save, args: ["a[1:]"], path: a.npy}
      - {host: load, args: [b], path: a.npy, after: out}
  )");
  EXPECT_THAT(run<int>(graph, "got"), ElementsAre(4, 3));
}

TEST_P(Symbols, StructsAreNotTakenForOthersOrForNumbers) {
  const auto error = [&](const std::string& node) {
    return error_in(node_source, "buffers: {x: {type: {struct: Node}, shape: 2}}\nnodes: [" + node + "]");
  };
  EXPECT_THAT(error("{kernel: other, grid: 1, block: 1, args: [x]}"), HasSubstr("which holds struct 'Node'"));
  EXPECT_THAT(error("{map: x = 1}"), HasSubstr("numbers are needed here"));
  EXPECT_THAT(error("{memset: {to: 'x[0, 1]'}}"), HasSubstr("has 2 subscripts, but the buffer has 1 axis"));
  EXPECT_THAT(error_in(node_source, "buffers: {x: {type: {struct: Nod}, shape: 2}}"),
              HasSubstr("no module has a struct 'Nod'"));
}

TEST_P(Symbols, PrefetchMovesManagedMemoryAndTheBufferSaysWhere) {
  Graph graph = instantiate(R"(
    params: {back: false, n: 4096}
    buffers: {x: {type: f32, shape: n, memory: managed}}
    nodes:
      - map: x = x + 1
      - prefetch: {buffer: x, to: device}
      - map: x = x * 2
      - {id: home, prefetch: {buffer: "x[0:n]", to: host}, enabled: back}
  )");
  EXPECT_EQ(graph.describe("x").prefetched_to, std::nullopt);
  EXPECT_THAT(run(graph, "x"), Each(2));
  EXPECT_EQ(graph.describe("x").prefetched_to, Location::device);
  graph.set({{"back", true}, {"n", 2048}});
  graph.optimize();
  EXPECT_THAT(run(graph, "x"), Each(6));
  EXPECT_EQ(graph.describe("x").prefetched_to, Location::host);
  graph["home"].update(Field::parse("{prefetch: {to: device}}"));
  graph.step();
  EXPECT_EQ(graph.describe().buffers.front().prefetched_to, Location::device);
  EXPECT_EQ(graph.stats().instantiations, 1);

  EXPECT_THAT(
      error_of([&] {
        (void)instantiate("buffers: {x: {type: u8, shape: 1}}\nnodes: [{prefetch: {buffer: x, to: host}}]");
      }),
      HasSubstr("'x' is device memory"));
}

}  // namespace
}  // namespace hotgraph::conformance
