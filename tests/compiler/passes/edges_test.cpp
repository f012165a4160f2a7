#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "hotgraph/hotgraph.hpp"

namespace hotgraph {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr const char* declarations = R"(
params: {k: 2, n: 8, w: 2}
let: {half: n // 2, alias: k}
events: [e, f]
buffers:
  x: {type: f32, shape: 100000}
  y: {type: f32, shape: 100000}
  z: {type: f32, shape: 100000}
  line: {type: f32, shape: n}
  m: {type: f32, shape: [n, n]}
graphs:
  clear: {buffers: [v], params: {at: 0}, nodes: [{id: set, memset: {to: "v[at:at+1]"}}]}
nodes:
)";

Description plan_of(const std::string& nodes) {
  return Engine{{.backend = Backend::cpu}}.check(Pipeline::parse(declarations + nodes));
}

std::vector<std::string> edges_of(const std::string& nodes, bool with_reasons = false) {
  std::vector<std::string> edges;
  for (const EdgeInfo& edge : plan_of(nodes).edges)
    edges.push_back(edge.from + " " + edge.to + (with_reasons ? ": " + edge.reason : ""));
  return edges;
}

TEST(Edges, FollowReadsAndWritesWithNoneRedundant) {
  EXPECT_THAT(edges_of(R"(
  - {id: fill, memset: {to: x}}
  - {id: left, memcpy: {from: x, to: y}}
  - {id: right, memcpy: {from: x, to: z}}
  - {id: again, memset: {to: x}}
  - {id: last, memset: {to: x}, after: [fill]})",
                       true),
              ElementsAre("fill left: reads 'x' after a write", "fill right: reads 'x' after a write",
                          "left again: writes 'x' after a read", "right again: writes 'x' after a read",
                          "again last: writes 'x' after a write"));
}

TEST(Edges, SlicesAreUnorderedOnlyWhenDisjointForEveryValue) {
  struct Case {
    const char* first;
    const char* second;
    bool ordered;
  };
  for (const Case& pair : std::vector<Case>{{"x[0:4]", "x[4:8]", false},
                                            {"x[0:5]", "x[4:8]", true},
                                            {"x[0:k]", "x[k:n]", false},
                                            {"x[k:n]", "x[:alias]", false},
                                            {"x[0:k]", "x[4:8]", true},
                                            {"x[0:k+1]", "x[k:n]", true},
                                            {"x[k]", "x[k+1]", false},
                                            {"x[k]", "x[n]", true},
                                            {"x[:half]", "x[n//2:]", false},
                                            {"x[k:2*k]", "x[3*k:4*k]", false},
                                            {"x[k:3*k]", "x[2*k:4*k]", true},
                                            {"x[n*w:2*n*w]", "x[0:w*n]", false},
                                            {"line[:n-1]", "line[line.size-1:]", false},
                                            {"line[0]", "line[n-1]", true},
                                            {"m[0]", "m[1]", false},
                                            {"m[k, 0:2]", "m[k+1:, 0:2]", false},
                                            {"m[1:3, 0]", "m[2]", true},
                                            {"x[3:3]", "x", false},
                                            {"x[0:1]", "x", true},
                                            {"x[0:k]", "x[n-k:n]", true}}) {
    EXPECT_EQ(
        edges_of(fmt::format("[{{memset: {{to: '{}'}}}}, {{memset: {{to: '{}'}}}}]", pair.first, pair.second)
                     .insert(0, "  "))
            .size(),
        pair.ordered)
        << pair.first << " and " << pair.second;
  }
}

TEST(Edges, TheBoundsOfANodeThatMayBeDisabledProveNothingAboutOthers) {
  EXPECT_THAT(edges_of(R"(
  - {id: a, memset: {to: "x[k-1:k]"}, enabled: k > 0}
  - {id: b, memset: {to: "x[k:k+1]"}}
  - {id: c, memset: {to: "x[2*k:2*k+1]"}})"),
              Contains("b c"));
}

TEST(Edges, OfAChildComeFromWhatIsReallyBound) {
  EXPECT_THAT(edges_of(R"(
  - {id: a, graph: clear, with: {v: "x[k:]", at: 1}}
  - {id: b, graph: clear, with: {v: x, at: k}}
  - {id: c, graph: clear, with: {v: "x[1:]", at: alias}}
  - {id: d, graph: clear, with: {v: "m[1]", at: 0}}
  - {id: e, graph: clear, with: {v: m, at: 0}}
  - {id: f, graph: clear, with: {v: "m[0]", at: 1}})"),
              ElementsAre("a c", "e f"));
}

TEST(Edges, RecordsWaitsAndBareHostNodesKeepTheirPlace) {
  EXPECT_THAT(edges_of(R"(
  - {id: a, memset: {to: x}}
  - {id: b, memset: {to: y}}
  - {id: mark, record: e}
  - {id: c, memset: {to: z}}
  - {id: say, host: print}
  - {id: d, memset: {to: line}})"),
              ElementsAre("a mark", "b mark", "mark c", "c say", "say d"));
}

TEST(Edges, WithAfterARecordHoldsNothingBackAndAWaitStillDoes) {
  EXPECT_THAT(edges_of(R"(
  - {id: a, memset: {to: x}}
  - {id: b, memset: {to: y}}
  - {id: mark, record: e, after: [a]}
  - {id: free, memset: {to: z}}
  - {id: hold, wait: e, after: []}
  - {id: held, memset: {to: line}})"),
              ElementsAre("a mark", "mark hold", "hold held"));
}

TEST(Edges, HostNodesAndKernelsThatShareVariablesKeepTheirOrder) {
  EXPECT_THAT(edges_of(R"(
  - {id: a, host: print, args: [x]}
  - {id: b, host: print, args: [y]}
  - {id: c, kernel: stateful, threads: 1}
  - {id: d, kernel: stateful, threads: 1}
  - {id: e, kernel: pure, threads: 1, writes: [z]}
  - {id: f, kernel: pure, threads: 1}
  - {id: g, kernel: pure, threads: 1, reads: [z]}
modules:
  one: {source: "__device__ int n; __global__ void stateful() { ++n; }"}
  two: {source: "__global__ void pure() { printf(\"text\"); }"})"),
              ElementsAre("a b", "c d", "e g"));
}

TEST(Edges, PassesOfAForJoinTheListThatHoldsIt) {
  EXPECT_THAT(edges_of(R"(
  - {id: a, memset: {to: y}}
  - {id: loop, for: j, to: 2, after: [a], nodes: [{id: set, memset: {to: "x[j]"}}]}
  - {id: first, memset: {to: "x[0]"}}
  - {id: b, memset: {to: z}, after: [loop]})"),
              UnorderedElementsAre("a loop", "loop loop[0]/set", "loop loop[1]/set", "loop[0]/set first",
                                   "loop[0]/set b", "loop[1]/set b"));
}

TEST(Edges, ManyDisjointSlicesStayParallelAndManyReadersStayLinear) {
  const std::string writers =
      "  - {id: w, for: j, to: 5000, nodes: [{id: set, memset: {to: 'x[j*k:(j+1)*k]'}}]}\n";
  EXPECT_THAT(edges_of(writers), IsEmpty());

  // Each reader follows each writer, which would be 25 million edges.
  const std::vector<std::string> edges = edges_of(
      writers + "  - {id: r, for: j, to: 5000, nodes: [{id: get, memcpy: {from: 'x[n]', to: 'y[j]'}}]}");
  EXPECT_EQ(edges.size(), 5000 + 4999);
  EXPECT_THAT(edges, Contains("w[4999]/set r[0]/get"));
  EXPECT_THAT(edges, Contains("r[0]/get r[4999]/get"));
}

}  // namespace
}  // namespace hotgraph
