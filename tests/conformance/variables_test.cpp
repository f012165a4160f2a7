// What a recompile keeps of a module's `__device__` variables.
#include "tests/conformance/fixture.hpp"

namespace hotgraph::conformance {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class Variables : public BackendTest {
 protected:
  /// `source` has a kernel `k(int* y)`, and `y` has four elements.
  Graph start(const std::string& source, const std::string& module = "file: k.cu") {
    write("k.cu", source);
    return engine().instantiate(Pipeline::load(write("p.yaml", pipeline_with(module))));
  }

  UpdateReport edit(Graph& graph, const std::string& source) {
    write("k.cu", source);
    UpdateReport report = graph.reload();
    EXPECT_THAT(report.recompiled, ElementsAre("m"));
    return report;
  }

  static std::string pipeline_with(const std::string& module) {
    return "buffers: {y: {type: i32, shape: 4}}\nnodes: [{id: k, kernel: k, grid: 1, block: 1, args: [y]}]\n"
           "modules: {m: {" +
           module + "}}";
  }

  static std::string lost(const std::string& name) {
    return "contents of variable '" + name + "' of module 'm'";
  }
};
INSTANTIATE_TEST_SUITE_P(On, Variables, testing::Values(Backend::cpu, Backend::cuda), backend_name);

TEST_P(Variables, ThoseOfEveryKindOutliveARecompileButNotAReset) {
  const std::string source = R"(
    struct Totals { char tag; double sum[2]; };
    namespace { __device__ Totals totals = {'t', {0, 10}}; }
    static __device__ int hidden = 20;
    __managed__ int managed = 30;
    __global__ void k(int* y) {
      static long long calls = 40;
      y[0] = ++totals.sum[1], y[1] = ++hidden, y[2] = ++managed, y[3] = ++calls;
    }
  )";
  write("other.cu", "__device__ int helper() { return 1; }");
  for (const char* module : {"file: k.cu", "files: [k.cu, other.cu]"}) {
    Graph graph = start(source, module);
    graph.launch();
    graph.launch();

    EXPECT_THAT(edit(graph, "__global__ void first() {}" + source).dropped, IsEmpty()) << module;
    EXPECT_THAT(run<int>(graph, "y"), ElementsAre(13, 23, 33, 43)) << module;
    graph.reset();
    EXPECT_THAT(run<int>(graph, "y"), ElementsAre(11, 21, 31, 41));
  }
}

TEST_P(Variables, OneWithAnotherTypeOrInitialiserStartsAfreshAndIsListed) {
  const std::string kernel =
      "__global__ void k(int* y) { y[0] = ++a[1], y[1] = ++b, y[2] = ++c, y[3] = ++d; }";
  Graph graph = start("__device__ int a[2], b, c = 1, d, gone;\n" + kernel);
  graph.launch();

  const UpdateReport report = edit(
      graph,
      "typedef int I; __device__ float a[2]; __device__ unsigned b; __device__ I c = 7, d = 0;\n" + kernel);
  EXPECT_THAT(report.dropped, UnorderedElementsAre(lost("a"), lost("b"), lost("c"), lost("gone")));
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(1, 1, 8, 2));
}

TEST_P(Variables, PointersFollowWhatTheyPointToIntoTheNewModule) {
  const std::string source = R"(
    __device__ int cells[4];
    __device__ struct { int pad; int* at; } cursor = {0, cells};
    __device__ int* buffer;
    __global__ void k(int* y) {
      static int* latest;
      if (buffer == nullptr) buffer = y;
      if (latest != nullptr) *latest += 10;
      latest = cursor.at++;
      *latest = 1;
      for (int k = 0; k < 4; ++k) buffer[k] = cells[k];
    }
  )";
  Graph graph = start(source);
  graph.launch();
  graph.launch();

  EXPECT_THAT(edit(graph, source + "  // edited").dropped, IsEmpty());
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(11, 11, 1, 0));
}

TEST_P(Variables, NoPointerIsLeftOnOldCodeOrOnAVariableThatWent) {
  const std::string source = R"(
    __device__ __noinline__ int one() { return BASE + 1; }
    __device__ __noinline__ int two() { return BASE + 2; }
    __device__ __noinline__ int three() { return BASE + 3; }
    __device__ int (*table[2])() = {one, two};
    __device__ int (*picked)();
    __device__ int (*assigned)();
    __device__ int target = BASE;
    __device__ int* pointer;
    __global__ void k(int* y) {
      y[0] = table[0](), y[1] = picked ? picked() : -1, y[2] = assigned ? assigned() : -1;
      y[3] = pointer ? *pointer : -1;
      picked = table[1], assigned = three, pointer = &target;
    }
  )";
  Graph graph = start("#define BASE 10\n" + source);
  graph.launch();

  EXPECT_THAT(edit(graph, "#define BASE 20\n" + source).dropped,
              UnorderedElementsAre(lost("assigned"), lost("target"), lost("pointer")));
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(21, 22, -1, -1));
}

TEST_P(Variables, APointerToALiteralFindsItOrIsListed) {
  const std::string source = R"(
    __device__ const char* word;
    __global__ void k(int* y) { *y = word ? word[*y] : 0; if (!word) word = WORD; }
  )";
  Graph graph = start("#define WORD \"a\"\n" + source);
  graph.launch();
  EXPECT_THAT(edit(graph, "#define WORD \"b\"\n" + source).dropped, ElementsAre(lost("word")));
  EXPECT_THAT(run<int>(graph, "y"), Each(0));

  EXPECT_THAT(edit(graph, "#define WORD \"b\"\n// edited\n" + source).dropped, IsEmpty());
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre('b', 0, 0, 0));
}

TEST_P(Variables, APointerToOneOfTwoStaticTablesOfOneNameNeverMovesToTheOther) {
  const std::string source = R"(
    __device__ const int *first, *second;
    __global__ void k(int* y) {
      y[0] = first ? *first : -1, y[1] = second ? *second : -1, y[2] = BASE;
      { static const int t[2] = {1, 2}; first = t; }
      { static const int t[2] = {3, 4}; second = t; }
    }
  )";
  Graph graph = start("#define BASE 10\n" + source);
  graph.launch();

  EXPECT_THAT(edit(graph, "#define BASE 20\n" + source).dropped,
              UnorderedElementsAre(lost("first"), lost("second")));
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(-1, -1, 20, 0));
}

TEST_P(Variables, OneThatConstantsSetIsNotSetAgainUntilItsValueChanges) {
  const std::string source =
      "__device__ int seed, calls; __global__ void k(int* y) { y[0] = ++seed, y[1] = ++calls; }";
  Graph graph = start(source, "file: k.cu, constants: {seed: 50}");
  graph.launch();
  edit(graph, source + "// edited");
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(52, 2, 0, 0));

  write("p.yaml", pipeline_with("file: k.cu"));
  EXPECT_THAT(graph.reload().dropped, ElementsAre(lost("seed")));
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(1, 3, 0, 0));
}

TEST_P(Variables, ConstantsSetNoneWhoseValueMayBeCompiledIn) {
  const auto setting = [&](const std::string& declaration) {
    return start(declaration + " __global__ void k(int* y) { y[0] = c[0]; }",
                 "file: k.cu, constants: {c: [7, 8]}");
  };
  for (const char* declaration :
       {"__constant__ const int c[2] = {1};", "__device__ constexpr int c[2] = {1};"})
    EXPECT_THAT(error_of([&] { setting(declaration); }), testing::HasSubstr("cannot set 'c': it is const"));

  Graph graph = setting("__constant__ const volatile int c[2] = {1};");
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(7, 0, 0, 0));
}

TEST_P(Variables, APointerToAConstantTableOutlivesAMoveOfItsSource) {
  const std::string text = R"(modules:
  m:
    source: |
      __device__ const int table[2] = {3, 4};
      __global__ void point(const int** to) { *to = table + 1; }
      __global__ void follow(const int** from, int* y) { *y += **from; }
buffers: {p: {type: u64, shape: 1}, y: {type: i32, shape: 1}}
nodes:
  - {kernel: point, threads: 1, block: 1, args: [p], enabled: launch == 0}
  - {kernel: follow, threads: 1, block: 1, args: [p, y]}
)";
  Graph graph = engine().instantiate(Pipeline::load(write("p.yaml", text)));
  graph.launch();
  write("p.yaml", "# A comment.\n" + text);
  graph.reload();
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(8));
}

TEST_P(Variables, PointersInBuffersAndOtherModulesFollowARecompileOrAreNulledAndListed) {
  const auto version = [&](int base, int length) {
    return write("p.yaml",
                 "params: {base: " + std::to_string(base) + ", length: " + std::to_string(length) + R"(}
modules:
  m:
    defines: {BASE: base, LENGTH: length}
    source: |
      __device__ const int table[LENGTH] = {0, BASE};
      struct Shape { __device__ virtual int area() const { return BASE + 1; } };
      struct Item { int count; const char* word; int* y; Shape shape; };
      __global__ void point(const int** p, Item* item, int* y) {
        *p = table + 1;
        new (item) Item{7, "ab", y};
      }
      __global__ void follow(const int* const* p, const Item* item, int which) {
        const Shape* volatile shape = &item->shape;
        int* y = item->y;
        y[0] = p[0] ? *p[0] : -1, y[1] = item->word[which] + item->count, y[2] = shape->area();
        y[3] = p[1] ? *p[1] : -1;
      }
  other:
    source: |
      __device__ const int* kept;
      __global__ void keep(const int** p) { if (!kept) kept = p[0]; p[1] = kept; }
buffers: {p: {type: u64, shape: 2}, item: {type: u8, shape: 32}, y: {type: i32, shape: 4}}
nodes:
  - {kernel: point, grid: 1, block: 1, args: [p, item, y], enabled: launch == 0}
  - {kernel: keep, grid: 1, block: 1, args: [p]}
  - {kernel: follow, grid: 1, block: 1, args: [p, item, 1]}
)");
  };
  Graph graph = engine().instantiate(Pipeline::load(version(10, 2)));
  graph.launch();

  version(20, 2);
  EXPECT_THAT(graph.reload().dropped, IsEmpty());
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(20, 'b' + 7, 21, 20));
  EXPECT_THAT(graph.set("base", 30).dropped, IsEmpty());
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(30, 'b' + 7, 31, 30));

  EXPECT_THAT(
      graph.set("length", 3).dropped,
      UnorderedElementsAre("pointers in buffer 'p'", "pointers in variable 'kept' of module 'other'"));
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(-1, 'b' + 7, 31, -1));
}

TEST_P(Variables, APointerMovesThoughNoNodeUsesItButNotInSharedMemoryOrToAnAmbiguousTarget) {
  const auto version = [&](int base, bool has_nodes) {
    return write("p.yaml", "let: {base: " + std::to_string(base) + R"(}
modules:
  m:
    defines: {BASE: base}
    source: |
      __device__ const int table[1] = {BASE};
      __global__ void point(const int** p, const int** twin, const int** shared, int which) {
        *p = *shared = table;
        if (which) { static const int t[2] = {1, 2}; *twin = t; } else { static const int t[2] = {3, 4}; *twin = t; }
      }
      __global__ void follow(const int** p, const int** twin, int* y) { y[0] = **p, y[1] = *twin != nullptr; }
buffers:
  {p: {type: u64, shape: 1}, twin: {type: u64, shape: 1}, shared: {type: u64, shape: 1}, y: {type: i32, shape: 2}}
nodes:
  - memset: {to: y, value: 0}
)" +
                               (has_nodes ? R"(
  - {kernel: point, grid: 1, block: 1, args: [p, twin, shared, 1], enabled: launch == 0}
  - {kernel: follow, grid: 1, block: 1, args: [p, twin, y]}
)"
                                          : ""));
  };
  Graph graph = engine().instantiate(Pipeline::load(version(10, true)));
  const std::vector<std::uint64_t> stored = run<std::uint64_t>(graph, "shared");
  const ExportedBuffer exported = graph.buffer("shared");

  version(10, false);
  graph.reload({.allow_rebuild = true});
  version(20, false);
  EXPECT_THAT(graph.reload({.allow_rebuild = true}).dropped,
              UnorderedElementsAre("pointers in buffer 'twin'", "pointers in buffer 'shared'"));
  version(20, true);
  graph.reload({.allow_rebuild = true});
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(20, 0));
  EXPECT_EQ(run<std::uint64_t>(graph, "shared"), stored);
}

TEST_P(Variables, ANewTemplateInstanceKeepsThemAndARemovedModuleListsThem) {
  Graph graph = start(R"(
    __device__ int steps;
    template <int K> __global__ void by(int* y) { *y = steps += K; }
    __global__ void k(int* y) { *y = ++steps; }
  )");
  graph.launch();
  EXPECT_THAT(graph["k"].as_kernel().update({.kernel = "by<10>"}).dropped, IsEmpty());
  EXPECT_THAT(run<int>(graph, "y"), ElementsAre(11, 0, 0, 0));

  write("p.yaml", "buffers: {y: {type: i32, shape: 4}}\nnodes: []");
  EXPECT_THAT(graph.reload().dropped, testing::Contains(lost("steps")));
}

}  // namespace
}  // namespace hotgraph::conformance
