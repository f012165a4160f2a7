#include <fmt/core.h>
#include <gmock/gmock.h>

#include "hotgraph/hotgraph.hpp"

namespace hotgraph {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* scratch_prelude = R"(
params: {h: 6, w: 10, k: 2}
modules:
  m:
    source: |
      #define X int x = blockIdx.x * blockDim.x + threadIdx.x;
      #define Y int y = blockIdx.y * blockDim.y + threadIdx.y;
      __global__ void all(int n, const float* a, float* b) { X if (x < n) b[x] = a[x]; }
      __global__ void wide(size_t n, const float* a, float* b) { X if (size_t(x) >= n) return; b[x] = a[x]; }
      __global__ void either(int n, const float* a, float* b) {
        X if (x >= n) return;
        if (a[x] > 0) b[x] = a[x + 1] * a[x + 2]; else *(volatile float*)(b + x) = 0;
      }
      __global__ void backwards(int n, const float* a, float* b) { X if (x < n) b[n - 1 - x] = a[x]; }
      __global__ void pixels(int n, const float* a, float* b) { X if (x < n) for (int c = 0; c < 3; ++c) b[3 * x + c] = a[x]; }
      __global__ void planes(int n, const float* a, float* b) { X if (x < n) for (int c = 0; c < 3; ++c) b[c * n + x] = a[x]; }
      __global__ void image(int w, int h, int pitch, float* b) { X Y if (x < w && y < h) b[y * pitch + x] = 1; }
      __global__ void rows(int w, float* b) { if (threadIdx.x < w) b[blockIdx.x * w + threadIdx.x] = 1; }
      __global__ void positive(int n, const float* a, float* b) { X if (x < n && a[x] > 0) b[x] = a[x]; }
      __global__ void even(int n, const float* a, float* b) { X if (x < n && x % 2 == 0) b[x] = a[x]; }
      __global__ void but_one(int n, const float* a, float* b) { X if (x < n && x != 3) b[x] = a[x]; }
      __global__ void inner(int n, const float* a, float* b) { X if (x > 0 && x < n) b[x] = a[x]; }
      __global__ void gaps(int n, const float* a, float* b) { X if (x < n) b[3 * x] = b[3 * x + 2] = a[x]; }
      __global__ void adds(int n, const float* a, float* b) { X if (x < n) b[x] += a[x]; }
      __global__ void atomic(int n, const float* a, float* b) { X if (x < n) atomicAdd(b + x, a[x]); }
      __global__ void keep(float* b, float** table) { *table = b; }
      __global__ void chase(float* const* table, float* b) { X b[x] = (*table)[x]; }
buffers:
  a: &v {type: f32, shape: h * w}
  b: *v
  c: *v
  table: {type: u64, shape: 1}
  t: &s {type: f32, shape: h * w, scratch: true}
  u: *s
nodes:
)";

std::string scratch_ir(const std::string& nodes, const InstantiateOptions& options = {},
                       const char* pass = "place-scratch") {
  return Engine{{.backend = Backend::cpu}}.print_ir(Pipeline::parse(scratch_prelude + nodes), pass, options);
}

/// What the printed IR says of a buffer behind the word `scratch`.
std::string place_of(const std::string& buffer, const std::string& printed) {
  const std::size_t start =
      printed.find("scratch", printed.find("buffer " + buffer + ":")) + std::string_view{"scratch"}.size();
  return printed.substr(start, printed.find('\n', start) - start);
}

bool is_cleared_for(const std::string& writers) {
  return place_of("t", scratch_ir(fmt::format("  [{}, {{memcpy: {{from: t, to: b}}}}]", writers)))
             .find("cleared") != std::string::npos;
}

TEST(PlaceScratch, ClearsNothingThatAKernelIsProvedToOverwrite) {
  for (const char* kernel : {"all", "wide", "either", "backwards"})
    EXPECT_FALSE(is_cleared_for(fmt::format("{{kernel: {}, threads: 60, args: [60, a, t]}}", kernel)))
        << kernel;
  for (const char* kernel : {"pixels", "planes"})
    EXPECT_FALSE(
        is_cleared_for(fmt::format("{{kernel: {}, threads: 20, block: 8, args: [20, a, t]}}", kernel)))
        << kernel;
  EXPECT_FALSE(is_cleared_for("{kernel: image, threads: [w, h], block: [4, 4], args: [w, h, w, t]}"));
  EXPECT_FALSE(is_cleared_for("{kernel: rows, grid: h, block: 32, args: [w, t]}"));
}

TEST(PlaceScratch, ClearsForAKernelThatNearlyOverwrites) {
  for (const char* kernel : {"positive", "even", "but_one", "inner", "adds", "atomic"})
    EXPECT_TRUE(is_cleared_for(fmt::format("{{kernel: {}, threads: 60, args: [60, a, t]}}", kernel)))
        << kernel;
  for (const char* launch :
       {"all, threads: 60, args: [59, a, t]", "all, grid: 1, block: 59, args: [60, a, t]",
        "all, grid: 0, args: [60, a, t]", "all, threads: 60, args: [-1, a, t]",
        "all, threads: 60, args: [60, t, t]", "backwards, grid: 1, block: 59, args: [60, a, t]",
        "gaps, threads: 20, args: [20, a, t]", "pixels, threads: 20, args: [19, a, t]",
        "planes, grid: 1, block: 19, args: [20, a, t]", "image, threads: [w, h], args: [w - 1, h, w, t]",
        "image, threads: [w, h], args: [w, h - 1, w, t]", "image, threads: w, args: [w, h, w, t]",
        "rows, grid: h, block: 9, args: [w, t]"})
    EXPECT_TRUE(is_cleared_for(fmt::format("{{kernel: {}}}", launch))) << launch;
}

TEST(PlaceScratch, AddsUpSlicesAndTheArmsOfABranch) {
  EXPECT_FALSE(is_cleared_for(R"({memset: {to: "t[0:k]"}}, {memcpy: {from: "a[k:]", to: "t[k:]"}})"));
  EXPECT_FALSE(is_cleared_for(R"({if: "a[0] > 0", then: [{map: t = a}], else: [{memset: {to: t}}]})"));
  EXPECT_TRUE(
      is_cleared_for(R"({if: "a[0] > 0", then: [{map: t = a}], else: [{map: t = 1, enabled: false}]})"));
  EXPECT_EQ(place_of("t", scratch_ir(R"(  [{memset: {to: "t[k:]"}}, {memcpy: {from: t, to: b}}])")),
            " in slot 0, +0:8 cleared by %0");
}

TEST(PlaceScratch, ClearsBeforeTheLaunchWhereTheGraphHasNoOpForIt) {
  const std::string nodes = "  [{memset: {to: t}, enabled: k > 2}, {memcpy: {from: t, to: b}}]";
  EXPECT_EQ(place_of("t", scratch_ir(nodes)), " in slot 0, +0:240 cleared before the launch");
  EXPECT_EQ(place_of("t", scratch_ir(nodes, {.params = {{"k", 3}}})), " in slot 0");
  EXPECT_EQ(place_of("u", scratch_ir(nodes, {.no_optimize = true})),
            " in slot 1, +0:240 cleared before the launch");
}

TEST(PlaceScratch, AddsAnEdgeOnlyForLargeBuffers) {
  const std::string nodes = R"(
  - memset: {to: t}
  - memcpy: {from: t, to: b}
  - memset: {to: u}
  - memcpy: {from: u, to: c})";
  EXPECT_THAT(scratch_ir(nodes), AllOf(HasSubstr("in slot 1"), HasSubstr("%2 of #2\n")));
  EXPECT_THAT(scratch_ir(nodes, {.params = {{"h", 1 << 16}}}),
              AllOf(Not(HasSubstr("in slot 1")), HasSubstr("%2 of #2 after %1\n"),
                    HasSubstr("#1 -> #2: 'u' shares its memory with another scratch buffer")));
}

TEST(PlaceScratch, AllWritersFollowTheClearingButNotEachOther) {
  EXPECT_THAT(scratch_ir(R"(
  - memset: {to: "t[0:1]"}
  - memset: {to: "t[1:2]"}
  - memcpy: {from: t, to: b})",
                         {}, "bind"),
              AllOf(HasSubstr("%0 memset#0: memset t+8:232 with 0x0\n"),
                    HasSubstr("t+0:4 with 0x0 after %0\n"), HasSubstr("t+4:4 with 0x0 after %0\n")));
}

TEST(PlaceScratch, SharesInsideALoopUnlessABufferOutlivesAnIteration) {
  const auto with_first = [](const char* first) {
    return scratch_ir(fmt::format(R"(
  - repeat: k
    nodes:
      - {{kernel: {}, threads: 60, args: [60, b, t]}}
      - memcpy: {{from: t, to: b}}
      - memcpy: {{from: b, to: u}}
      - memcpy: {{from: u, to: b}})",
                                  first));
  };
  EXPECT_THAT(with_first("all"), AllOf(Not(HasSubstr("in slot 1")), Not(HasSubstr("cleared"))));
  EXPECT_THAT(with_first("adds"), AllOf(HasSubstr("in slot 1"), HasSubstr("cleared by")));
}

TEST(PlaceScratch, AFusedKernelListsOnlyTheMemoryThatItTouches) {
  const std::string nodes =
      "  [{map: t = a + 1}, {map: u = t * 2}, {map: b = u + t}, {memcpy: {from: u, to: c}}]";
  EXPECT_EQ(place_of("t", scratch_ir(nodes)), ", never stored");
  EXPECT_THAT(scratch_ir(nodes, {}, "apply-fusions"),
              AllOf(HasSubstr("writes u+0:240"), Not(HasSubstr(" t+"))));
}

TEST(PlaceScratch, ABufferWhoseAddressIsStoredIsInUseUntilTheLastKernelThatFollowsPointers) {
  const std::string stored = "  - {kernel: keep, threads: 1, args: [t, table]}\n";
  const std::string followed = "  - {kernel: chase, grid: 1, block: 60, args: [table, b]}\n";
  const std::string other =
      "  - {kernel: chase, grid: 1, block: 60, args: [table, u], reads: []}\n  - memcpy: {from: u, to: b}\n";
  const std::string in_turn = scratch_ir(stored + followed + "  - memcpy: {from: b, to: u}\n");
  EXPECT_THAT(place_of("t", in_turn), HasSubstr(" in slot 0, exposed"));
  EXPECT_EQ(place_of("u", in_turn), " in slot 0");
  EXPECT_EQ(place_of("u", scratch_ir(stored + other + followed)), " in slot 1");
}

}  // namespace
}  // namespace hotgraph
