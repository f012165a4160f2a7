#include "compiler/passes/fuse.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "hotgraph/hotgraph.hpp"

namespace hotgraph {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Kernels that write pinned memory are never merged, so `fused` lists fusions alone.
constexpr const char* fusion_prelude = R"(
params: {n: 8, m: 8, k: 2}
let: {alias: n}
events: [e]
buffers:
  x: {type: f32, shape: n, memory: pinned}
  y: {type: f32, shape: n, memory: pinned}
  z: {type: f32, shape: alias, memory: pinned}
  w: {type: f32, shape: n, memory: pinned}
  wide: {type: f64, shape: n, memory: pinned}
  other: {type: f32, shape: m, memory: pinned}
  rows: {type: f32, shape: [3, n], memory: pinned}
  s: {type: f32, shape: 1, memory: pinned}
  t: {type: f32, shape: 1, memory: pinned}
  square: {type: f32, shape: [n, n], memory: pinned}
  flat: {view: square, shape: n * n}
  column: {view: y, shape: [n, 1]}
graphs:
  twice: {buffers: [p, q], nodes: [{id: a, map: "p[0:k] = p[0:k] + 1"}, {id: b, map: "q[0:k] = q[0:k] + p[0:k]"}]}
nodes:
)";

/// The ids in each fused kernel, with spaces between them.
std::vector<std::string> fused(const std::string& nodes, const InstantiateOptions& options = {}) {
  std::vector<std::string> kernels;
  for (const auto& ids :
       Engine{{.backend = Backend::cpu}}.check(Pipeline::parse(fusion_prelude + nodes), options).fused) {
    std::string& line = kernels.emplace_back();
    for (const std::string& id : ids) line += (line.empty() ? "" : " ") + id;
  }
  return kernels;
}

TEST(Fusion, TakesMapsThenReductionsThenScalarsThenACondition) {
  const std::string nodes = R"(
  - {id: a, map: x = x + 1}
  - {id: b, map: z = z + x}
  - {id: c, reduce: s = sum(z)}
  - {id: d, reduce: t = sum(x)}
  - {id: scalar, map: s = s + t}
  - {id: test, if: "s[0] > 1", then: [{id: inner, map: x = x + 1}]})";
  EXPECT_THAT(fused(nodes), ElementsAre("a b c d scalar test"));
  EXPECT_THAT(fused(nodes, {.no_optimize = true}), IsEmpty());
}

TEST(Fusion, LeavesOutDisabledNodes) {
  EXPECT_THAT(fused(R"(
  - {id: a, map: x = x + 1}
  - {id: b, map: x = x + 1, enabled: n > 8}
  - {id: c, map: x = x + 1})"),
              ElementsAre("a c"));
}

TEST(Fusion, EndsAtAnotherKindOfNodeAndAtAnEventThatTimesAPart) {
  EXPECT_THAT(fused(R"(
  - {id: a, map: x = x + 1}
  - {memset: {to: y}}
  - {id: b, map: x = x + 1}
  - {id: c, map: x = x + 1}
  - {id: d, map: x = x + 1}
  - {record: e, after: c})"),
              ElementsAre("b c"));
}

TEST(Fusion, LeavesNodesWithNothingInCommonSideBySide) {
  EXPECT_THAT(fused("  [{map: x = x + 1}, {map: y = y + 1}]"), IsEmpty());
}

TEST(Fusion, PutsNoBranchesInLine) {
  const std::string nodes = R"(
  - {memset: {to: y}}
  - {id: a, map: x = x + 1}
  - {id: b, map: z = x + y})";
  EXPECT_THAT(fused(nodes), ElementsAre("a b"));
  EXPECT_THAT(fused(nodes + "\n  - {memcpy: {from: x, to: w}}"), IsEmpty());
}

TEST(Fusion, NeedsSizesThatAgreeForEveryValueOfTheParams) {
  EXPECT_THAT(fused(R"(
  - {map: "x = x + s[0]"}
  - {map: "other = other + s[0]"})"),
              IsEmpty());
  EXPECT_THAT(fused(R"(
  - {id: a, map: "x[k:n] = x[k:n] + s[0]"}
  - {id: b, map: "y[0:n-k] = y[0:n-k] + s[0]"})"),
              ElementsAre("a b"));
}

TEST(Fusion, EndsWhereAThreadWouldNeedTheWorkOfAnother) {
  for (const auto& [first, second] : std::vector<std::pair<std::string, std::string>>{
           {"map: x = x + 1", "map: 'y = y + x[0]'"},
           {"map: 'y = y + x[0]'", "map: x = x + 1"},
           {"map: 'x[0:k] = x[0:k] + 1'", "map: 'y[0:k] = y[0:k] + x[1:k+1]'"},
           {"map: 'y[0:k] = y[0:k] + x[1:k+1]'", "map: 'x[0:k] = x[0:k] + 1'"},
           {"map: 'rows[0, 0:k] = rows[0, 0:k] + 1'", "map: 'y[0:k] = y[0:k] + rows[0, 1:k+1]'"},
           {"reduce: s = sum(x)", "map: 'x = x + s[0]'"},
           {"map: s = s + 1", "map: 'x = x + s[0]'"},
       }) {
    EXPECT_THAT(fused(fmt::format("  [{{{}}}, {{{}}}]", first, second)), IsEmpty())
        << first << "; " << second;
  }
}

TEST(Fusion, TakesReductionsOverRowsWithTheMapsAroundThem) {
  EXPECT_THAT(fused(R"(
  - {id: a, map: flat = flat + 1}
  - {id: b, reduce: 'y = sum(square * x, axis=1)'}
  - {id: c, map: y = sqrt(y)}
  - {id: d, map: square = square / column}
  - {id: e, reduce: s = sum(square)})"),
              ElementsAre("a b c d"));
}

TEST(Fusion, EndsWhereARowWouldNeedTheWorkOfAnother) {
  const std::string sums = "reduce: 'y = sum(square, axis=1)'";
  for (const auto& [first, second] : std::vector<std::pair<std::string, std::string>>{
           {sums, "map: square = square / y"},
           {sums, "map: 'square = square / y[0]'"},
           {sums, "map: 'square = square / column[0:1]'"},
           {sums, "map: 'square[:, 0] = y'"},
           {"map: square = square / y", sums},
           {"reduce: 'y = sum(square, axis=0)'", "map: square = square / column"},
           {"map: x = x + 1", "map: square = square * x"},
           {"map: x = x + 1", "reduce: 'y = sum(square * x, axis=1)'"},
       }) {
    EXPECT_THAT(fused(fmt::format("  [{{{}}}, {{{}}}]", first, second)), IsEmpty())
        << first << "; " << second;
  }
}

TEST(Fusion, SeesThroughTheBindingsOfAChild) {
  EXPECT_THAT(fused("  [{id: use, graph: twice, with: {p: x, q: x}}]"), ElementsAre("use/a use/b"));
  EXPECT_THAT(fused("  [{id: use, graph: twice, with: {p: 'x[0:k]', q: 'x[k:n]'}}]"), IsEmpty());
}

TEST(Fusion, KeepsApartReductionsThatAddInDifferentOrders) {
  EXPECT_THAT(fused("  [{reduce: s = sum(x)}, {reduce: t = sum(x * wide)}]"), IsEmpty());
}

TEST(Fusion, TakesTheStepOfALoopWithTheEndOfItsBody) {
  EXPECT_THAT(fused(R"(
  - id: loop
    while: s[0] < 9
    limit: 9
    nodes: [{id: a, reduce: s = sum(x)}, {id: b, map: "x = x + s[0]"}])"),
              ElementsAre("loop/b loop"));
}

TEST(Fusion, CutsALongRunIntoKernelsOfBoundedSize) {
  EXPECT_THAT(fused("  [{for: j, to: 70, nodes: [{map: x = x + 1}]}]").size(), 3);
}

TEST(Fusion, AChainTakesOverTheEdgesOfItsOps) {
  runtime::OpGraph ops(6);
  ops[2].dependencies = {0};
  ops[3].dependencies = {1};
  ops[4].dependencies = {2};

  passes::chain_ops(ops, {false, false, false, true, false, false});

  EXPECT_THAT(ops[2].dependencies, ElementsAre(0, 1));
  EXPECT_THAT(ops[3].dependencies, ElementsAre(2));
  EXPECT_THAT(ops[4].dependencies, ElementsAre(3));
  EXPECT_THAT(ops[5].dependencies, IsEmpty());
}

}  // namespace
}  // namespace hotgraph
