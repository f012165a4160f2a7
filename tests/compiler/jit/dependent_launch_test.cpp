#include <cstring>

#include "compiler/jit/dependent_launch.hpp"
#include "tests/compiler/jit/fixture.hpp"

namespace hotgraph::jit {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

const Target overlapping{.architecture = 90, .programmatic_launch = true};

constexpr const char* two_kernels = R"(
extern "C" __global__ void k(const float* __restrict__ x, float* y) { y[threadIdx.x] = __ldg(x) * x[threadIdx.x]; }
extern "C" __global__ void chatty(int a) { printf("{%d} \"$\\\n", a); })";

std::vector<std::string> waiting(const Outcome& outcome) {
  return outcome.module().images.at(0).programmatic_kernels;
}

/// From the low words of instructions, as `nvdisasm -hex` lists them.
bool waits(std::initializer_list<std::uint64_t> words) {
  std::string code(16 * words.size(), '\0');
  for (std::size_t at = 0; at < words.size(); ++at) std::memcpy(&code[16 * at], words.begin() + at, 8);
  return waits_for_grid_dependency_first(code);
}

TEST(MachineCode, WaitsOnlyIfNothingButArithmeticAndConstantsComesFirst) {
  constexpr std::uint64_t wait = 0x782e;
  constexpr std::uint64_t load_constant = 0x00000a00ff017b82;
  constexpr std::uint64_t multiply = 0x0000000407077c24;
  constexpr std::uint64_t load_non_coherent = 0x0000000802037981;
  EXPECT_TRUE(waits({load_constant, multiply, wait, load_non_coherent}));
  EXPECT_FALSE(waits({load_constant, multiply}));
  EXPECT_FALSE(waits({0x082e})) << "a wait under a predicate";

  constexpr std::uint64_t fetch_texture = 0x000004ff05057f66;
  constexpr std::uint64_t store = 0x0000000502007986;
  constexpr std::uint64_t branch = 0x0000000400bc8947;
  constexpr std::uint64_t leave = 0x094d;
  for (const std::uint64_t first : {load_non_coherent, fetch_texture, store, branch, leave})
    EXPECT_FALSE(waits({load_constant, first, wait})) << std::hex << first;
}

using DependentLaunch = CompilerTest;

TEST_F(DependentLaunch, EveryKernelGetsAWaitOnArchitecturesThatHaveThem) {
  const ModuleRequest module = inline_module(two_kernels);
  EXPECT_THAT(waiting(compile(module, {.architecture = 100, .programmatic_launch = true})), IsEmpty());
  set_environment("HOTGRAPH_UNTESTED_GPU", "1");
  for (const int architecture : {90, 100, 120}) {
    EXPECT_THAT(waiting(compile(module, {.architecture = architecture, .programmatic_launch = true})),
                UnorderedElementsAre("k", "chatty"));
  }
  EXPECT_THAT(waiting(compile(module, {.architecture = 89, .programmatic_launch = true})), IsEmpty());
  EXPECT_THAT(waiting(compile(module, gpu)), IsEmpty());
}

TEST_F(DependentLaunch, AKernelWhoseFetchIsMovedAboveTheWaitIsNotListed) {
  const Outcome outcome = compile(inline_module(R"(
    extern "C" __global__ void k(float* y) { *y = 1; }
    extern "C" __global__ void fetch(cudaTextureObject_t t, float* y) { *y = tex1Dfetch<float>(t, threadIdx.x); })"),
                                  overlapping);
  EXPECT_THAT(waiting(outcome), ElementsAre("k"));
}

TEST_F(DependentLaunch, OptionsStillReachTheAssembler) {
  ModuleRequest module = inline_module(two_kernels);
  module.options = {"-lineinfo", "-DA=1", "--fmad=false", "-maxrregcount=32", "-arch=sm_90a"};
  const Outcome outcome = compile(module, overlapping);
  EXPECT_THAT(waiting(outcome), UnorderedElementsAre("k", "chatty"));
  for (const char* trace : {".debug_line", "-maxrregcount 32", "-fmad false", "sm_90a"})
    EXPECT_NE(outcome.module().images.at(0).bytes.find(trace), std::string::npos) << trace;

  module.options = {"-G"};
  EXPECT_THAT(waiting(compile(module, overlapping)), IsEmpty());
}

TEST_F(DependentLaunch, LinkedUnitsGetWaitsAndBinariesKeepWhatTheyHave) {
  write("a.cu", R"(__device__ float f(float); extern "C" __global__ void k(float* y) { *y = f(*y); })");
  write("b.cu",
        R"(__device__ float f(float x) { return 2 * x; } extern "C" __global__ void j(int* y) { ++*y; })");
  const ModuleRequest linked = file_module({"a.cu", "b.cu"});
  const Outcome outcome = compile(linked, overlapping);
  EXPECT_THAT(waiting(outcome), UnorderedElementsAre("k", "j"));

  write("plain.cubin", compile(linked, gpu).module().images.at(0).bytes);
  write("waiting.cubin", outcome.module().images.at(0).bytes);
  EXPECT_THAT(waiting(compile(file_module({"plain.cubin"}), overlapping)), IsEmpty());
  EXPECT_THAT(waiting(compile(file_module({"waiting.cubin"}), overlapping)), UnorderedElementsAre("k", "j"));
}

}  // namespace
}  // namespace hotgraph::jit
