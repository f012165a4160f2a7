#include "compiler/passes/passes.hpp"

#include <gmock/gmock.h>

#include "compiler/ir/printer.hpp"
#include "hotgraph/hotgraph.hpp"
#include "runtime/support/files.hpp"
#include "tests/support/lines.hpp"

namespace hotgraph {
namespace {

using test::split_lines;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;
using testing::StartsWith;
using testing::ThrowsMessage;

constexpr const char* passes_prelude = R"(
params: {n: 8}
modules: {m: {source: "__global__ void step(const float* a, float* b) { b[threadIdx.x] = a[threadIdx.x] + 1; }"}}
buffers: {a: &v {type: f32, shape: n}, b: *v, c: *v, many: {type: f32, shape: 200}}
graphs: {clear: {buffers: [p], nodes: [{id: fill, memset: {to: p}}]}}
nodes:
)";

/// The lines of the IR after a pass, without those of the prelude's buffers and module.
std::vector<std::string> after(const std::string& pass, const std::string& nodes,
                               const InstantiateOptions& options = {}) {
  std::vector<std::string> lines = split_lines(
      Engine{{.backend = Backend::cpu}}.print_ir(Pipeline::parse(passes_prelude + nodes), pass, options));
  std::erase_if(lines, [](const std::string& line) {
    return line.starts_with("buffer ") || line.starts_with("module ");
  });
  return lines;
}

TEST(Passes, ExpandOpensChildrenAndForAndLeavesControlFlowAsWritten) {
  EXPECT_THAT(after("expand", R"(
  - {id: use, graph: clear, with: {p: a}}
  - {id: each, for: k, to: 2, nodes: [{id: go, map: a = k, enabled: k > 0}]}
  - {id: loop, repeat: 3, nodes: [{id: go, map: a = a + 1}]})"),
              ElementsAre("#0 use: graph", "  #1 use/fill: memset", "#2 each: for",
                          "#3 each[0]/go: map, if k > 0", "#4 each[1]/go: map, if k > 0", "#5 loop: repeat",
                          "  #6 loop: body", "    #7 loop/go: map"));
}

TEST(Passes, UnrollTakesOnlyARepeatOfAFewLightNodes) {
  const std::string nodes = R"(
  - {id: light, repeat: n, nodes: [{map: a = a + 1}]}
  - {id: nested, repeat: n, nodes: [{graph: clear, with: {p: a}}]}
  - {id: tested, while: "a[0] < 9", limit: 9, nodes: [{map: a = a + 1}]})";
  EXPECT_THAT(after("unroll", nodes), IsSupersetOf({"#0 light: repeat, 16 iterations a round",
                                                    "#3 nested: repeat", "#7 tested: while"}));
  EXPECT_THAT(after("unroll", nodes, {.no_optimize = true}), Contains("#0 light: repeat"));
}

TEST(Passes, UnrollCountsTheCopiesThatOuterLoopsMake) {
  EXPECT_THAT(after("unroll", R"(
  - {while: "a[0] < 9", limit: 999, check_every: 300, nodes: [{id: inner, repeat: n, nodes: [{map: a = a + 1}]}]})"),
              Contains("    #2 while#0/inner: repeat"));
}

TEST(Passes, ABranchBecomesADecisionAndAConditional) {
  EXPECT_THAT(after("lower-control-flow",
                    R"(  [{id: test, if: "a[0] > 0", then: [{id: go, map: b = 1}], else: []}])"),
              ElementsAre("#0 test: if", "  #1 test: helper = generated decision, reads a[0]",
                          "  #2 test: conditional if", "    #3 test: body", "      #4 test/go: map",
                          "    #5 test: body"));
}

TEST(Passes, EveryOtherCopyOfALoopsBodyHasTheSwappedBuffers) {
  EXPECT_THAT(after("lower", R"(
  - {id: loop, while: n > 0, limit: 9, swap: [a, b], nodes: [{id: go, kernel: step, grid: 1, block: n, args: [a, b]}]})"),
              IsSupersetOf({"        #5 loop/go: kernel = launch of step, reads a, writes b",
                            "            #10 loop/go: kernel = launch of step, reads a in b, writes b in a",
                            "  #12 loop: helper = swap kernel, writes a, writes b"}));
}

TEST(Passes, CompileFindsTheKernelsOfAModule) {
  const Pipeline pipeline = Pipeline::parse(std::string{passes_prelude} + "  []");
  Engine engine{{.backend = Backend::cpu}};
  EXPECT_THAT(split_lines(engine.print_ir(pipeline, "lower-control-flow")), Contains("module m"));
  EXPECT_THAT(split_lines(engine.print_ir(pipeline, "compile")), Contains("module m: step"));
}

TEST(Passes, LowerTakesStatementsApart) {
  EXPECT_THAT(
      after("lower", R"(
  - {id: one, map: "a[0:2 + (1 == 1)] = b[c[i]] >= b[1:4]"}
  - {id: two, reduce: 'c[0] = max( min(a, b) )'})"),
      ElementsAre(
          "#0 one: map = generated kernel, writes a[0:2 + (1 == 1)], reads c[i], reads b[c[i]], reads b[1:4]",
          "#1 two: reduce = generated kernel, writes c[0], reads a, reads b"));
}

constexpr const char* fork_and_join = R"(
  - {id: left, memset: {to: "a[0:4]", value: 1}}
  - {id: right, graph: clear, with: {p: "a[4:]"}}
  - {id: join, memcpy: {from: a, to: b}})";

TEST(Passes, DependenciesLeaveSlicesThatLieApartUnordered) {
  const std::vector<std::string> lines = after("dependencies", fork_and_join);
  EXPECT_THAT(std::vector(lines.begin() + 4, lines.end()),
              ElementsAre("#0 -> #3: reads 'a' after a write", "#1 -> #3: reads 'a' after a write"));
}

TEST(Passes, ScheduleGivesAChildGraphAnOpOfItsOwn) {
  EXPECT_THAT(after("schedule", fork_and_join),
              IsSupersetOf({"%0 of #0", "%1 of #1", "  %2 of #2", "%3 of #3 after %0 %1"}));
}

TEST(Passes, BindEvaluatesSlicesWithThePresentValues) {
  EXPECT_THAT(
      after("bind", fork_and_join, {.params = {{"n", 6}}}),
      ElementsAre("%0 left: memset a+0:16 with 0x3f800000", "%1 right: child graph",
                  "  %2 right/fill: memset a+16:8 with 0x0", "%3 join: memcpy a+0:24 to b+0:24 after %0 %1"));
}

TEST(Passes, AFusionRunsInItsFirstOpWhichTakesTheEdgesOfTheOthers) {
  const std::string nodes = "  [{memset: {to: c}}, {id: one, map: a = a + 1}, {id: two, map: b = a + c}]";
  EXPECT_THAT(after("fuse", nodes), IsSupersetOf({"%1 of #1", "%2 of #2 after %0 %1", "fuse %1 to %2"}));
  EXPECT_THAT(after("apply-fusions", nodes),
              ElementsAre(StartsWith("%0 memset#0"),
                          testing::AllOf(StartsWith("%1 one: kernel <<<"), HasSubstr("writes b+0:32"),
                                         EndsWith(" after %0")),
                          "%2 two: kernel disabled after %1"));
}

TEST(Passes, NeighboursInAChainShareATimestamp) {
  EXPECT_THAT(after("instrument", "  [{id: one, memset: {to: a}}, {id: two, memset: {to: a}}]"),
              ElementsAre(StartsWith("%0 (timestamp)"), "%1 one: memset a+0:32 with 0x0 after %0",
                          StartsWith("%2 (timestamp)"), "%3 two: memset a+0:32 with 0x0 after %2",
                          StartsWith("%4 (timestamp)")));
}

TEST(Passes, NothingRunsBesideAConditional) {
  const std::string nodes =
      "  [{memset: {to: a}}, {id: test, if: n > 0, then: []}, {id: last, memset: {to: b}}]";
  EXPECT_THAT(after("apply-fusions", nodes),
              IsSupersetOf({"%2 test: conditional if after %1", "%4 last: memset b+0:32 with 0x0"}));
  EXPECT_THAT(
      after("serialize-conditionals", nodes),
      IsSupersetOf({"%2 test: conditional if after %0 %1", "%4 last: memset b+0:32 with 0x0 after %2"}));
}

TEST(Passes, NoEdgePassesOverAConditional) {
  const std::vector<std::string> ops = after("programmatic-edges", R"(
  - {for: k, to: 128, nodes: [{memset: {to: 'many[k]'}}]}
  - {memset: {to: a}}
  - {id: test, if: n > 0, then: []}
  - {memset: {to: b}}
  - {id: both, memcpy: {from: a, to: b}}
  - {for: k, to: 130, nodes: [{memset: {to: 'many[k]'}}]})");
  ASSERT_THAT(ops.at(130), StartsWith("%130 test: conditional"));
  EXPECT_THAT(ops.at(133), AllOf(StartsWith("%133 both"), EndsWith("after %132")));
  // The graph is too wide behind the conditional, but only there.
  EXPECT_THAT(ops.at(134), EndsWith("after %130"));
  EXPECT_THAT(ops.at(260), EndsWith("after %130"));
  EXPECT_THAT(ops.at(261), EndsWith("after %130 %133"));
}

TEST(Passes, TheWidthIsCappedAt128Chains) {
  const std::vector<std::string> ops =
      after("cap-width", "  [{for: k, to: 130, nodes: [{memset: {to: 'many[k]'}}]}]");
  EXPECT_THAT(ops.at(127), Not(HasSubstr("after")));
  EXPECT_THAT(ops.at(128), EndsWith("after %0"));
  EXPECT_THAT(ops.at(129), EndsWith("after %1"));
}

/// The CPU backend has no kernel that allows programmatic launch.
struct WaitingKernel final : runtime::Kernel {
  [[nodiscard]] std::optional<std::string> refuse_launch(Dim3 /*grid*/, Dim3 /*block*/,
                                                         std::size_t /*shared_bytes*/, Dim3 /*cluster*/,
                                                         bool /*cooperative*/) const override {
    return std::nullopt;
  }
  [[nodiscard]] bool allows_programmatic_launch() const override { return true; }
};

TEST(Passes, OnlyAWaitingKernelBehindPlainKernelsGetsProgrammaticEdges) {
  const runtime::KernelOp waits{.kernel = std::make_shared<WaitingKernel>()};
  runtime::KernelOp cooperative = waits;
  cooperative.cooperative = true;
  runtime::OpGraph ops;
  for (const runtime::Op& op :
       {runtime::Op{waits}, {waits}, {runtime::CopyOp{}}, {waits}, {cooperative}, {waits}}) {
    ops.push_back({.name = "k", .op = op});
    if (ops.size() > 1) ops.back().dependencies = {static_cast<runtime::OpIndex>(ops.size() - 2)};
  }

  passes::add_programmatic_edges(ops);

  EXPECT_THAT(split_lines(ir::print(ops)),
              ElementsAre("%0 k: kernel disabled", "%1 k: kernel disabled after %0 (programmatic)",
                          "%2 k: memcpy disabled after %1", "%3 k: kernel disabled after %2",
                          "%4 k: kernel disabled after %3", "%5 k: kernel disabled after %4"));
}

TEST(Passes, EachLeavesAnIrThatVerifiesAndIsInTheManual) {
  const std::string page = read_file(HOTGRAPH_SOURCE_DIR "/docs/internals/compiler.md");
  for (const std::string& pass : Engine::passes()) {
    EXPECT_THAT(page, HasSubstr("| `" + pass + "` |"));
    EXPECT_THAT(after(pass, R"(
  - {id: first, for: k, to: n, limit: 8, nodes: [{graph: clear, with: {p: "a[k:]"}}]}
  - {switch: n, cases: [[{repeat: n, swap: [a, b], nodes: [{map: b = a + 1}, {map: c = b}]}], []], after: first})"),
                Not(testing::IsEmpty()))
        << pass;
  }
}

TEST(Passes, AnUnknownOneIsRefusedWithASuggestion) {
  EXPECT_THAT([] { return after("fuze", "  []"); },
              ThrowsMessage<InputError>(HasSubstr("there is no pass 'fuze'; did you mean 'fuse'?")));
}

TEST(Passes, AMistakeIsReportedAndNotPrinted) {
  EXPECT_THAT([] { return after("lower", "  [{kernel: stop, threads: 1}]"); },
              ThrowsMessage<PipelineError>(HasSubstr("no module has a kernel 'stop'")));
}

}  // namespace
}  // namespace hotgraph
