#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "hotgraph/error.hpp"
#include "runtime/cpu/ptx/interpreter.hpp"
#include "tests/runtime/ptx/rig/rig.hpp"

namespace hotgraph::ptx {
namespace {

using rig::Call;
using rig::ptx_image;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;

/// Why the kernel `k` cannot be loaded; empty when it can.
std::string refusal(const std::vector<runtime::Image>& units) {
  try {
    static_cast<void>(load_module(units)->find_kernel("k", {}));
  } catch (const InputError& error) {
    return error.message();
  }
  return {};
}

TEST(Linking, UnitsShareExternalSymbolsAndKeepInternalOnes) {
  const std::string common = R"(
    static __device__ __noinline__ int own() { static int calls = OWN; return calls++; }
    template <int N> __device__ __noinline__ int next() { static int count; return count += N; }
  )";
  const auto compiled = rig::compile({"#define OWN 10\n" + common + R"(
    extern __device__ int base;
    __device__ int* alias = &base;
    __device__ int other_own(), other_next(), tile_sum();
    extern "C" __global__ void k(int* out) {
      out[0] = own(); out[1] = other_own(); out[2] = next<1>(); out[3] = other_next(); out[4] = *alias; out[5] = tile_sum();
    })",
                                      "#define OWN 20\n" + common + R"(
    __device__ int base = 7;
    __device__ int other_own() { return own(); }
    __device__ int other_next() { return next<1>(); }
    __device__ int tile_sum() { __shared__ volatile int tile[2]; tile[0] = 3; tile[1] = 5; return tile[0] + tile[1]; }
  )"},
                                     {});
  const runtime::Span out = rig::allocate("out", 6 * sizeof(int));
  Call{load_module(compiled.images), "k"}.writes(out).run();
  EXPECT_THAT(rig::values<int>(out), ElementsAre(10, 20, 1, 2, 7, 8));
}

TEST(Linking, AVisibleDefinitionReplacesAWeakOneAndClashesWithAnother) {
  const runtime::Image weak = ptx_image(".weak .global .u32 v = 1;", "a.ptx");
  const runtime::Image strong = ptx_image(".visible .global .u32 v = 2;", "b.ptx");
  for (const auto& units : {std::vector{weak, strong}, std::vector{strong, weak, weak}}) {
    EXPECT_THAT(rig::values<int>({load_module(units)->find_variable("v"), 0, 4}), ElementsAre(2));
  }
  EXPECT_EQ(refusal({strong, strong}), "'v' is defined in 'b.ptx' and again in 'b.ptx'");
}

TEST(Variables, StartWithTheirInitialValuesAndBelongToOneInstance) {
  const runtime::Image image = ptx_image(R"(
    .const .s16 grid[2][2] = {{1}, {-3, 0x10}};
    .global .u8 packed[9] = {9, 0xFF(grid+2), 0xFF00(generic(grid)+2)};
    .shared .u32 tile;)");
  const runtime::Span grid{load_module({image})->find_variable("grid"), 0, 8};
  EXPECT_THAT(rig::values<short>(grid), ElementsAre(1, 0, -3, 16));

  const auto module = load_module({image});
  const auto address = reinterpret_cast<std::uintptr_t>(module->find_variable("grid")->address()) + 2;
  EXPECT_NE(module->find_variable("grid")->address(), grid.address());
  EXPECT_THAT(rig::values<std::uint8_t>({module->find_variable("packed"), 0, 4}),
              ElementsAre(9, address % 256, address / 256 % 256, 0));
  EXPECT_EQ(module->find_variable("packed")->bytes(), 9U);
  EXPECT_EQ(module->find_variable("tile"), nullptr);
  EXPECT_EQ(module->find_variable("absent"), nullptr);
}

TEST(FindKernel, GivesOneObjectAndChecksTheParameters) {
  const auto module =
      load_module({ptx_image(".entry k(.param .u8 a, .param .u64 .ptr .global .align 1 b) {} .func f {}")});
  const auto kernel = module->find_kernel("k", {{0, 1}, {8, 8}});
  EXPECT_NE(kernel, nullptr);
  EXPECT_EQ(module->find_kernel("k", {{0, 1}, {8, 8}}), kernel);
  EXPECT_THROW(static_cast<void>(module->find_kernel("k", {{0, 1}})), InputError);
  EXPECT_EQ(module->find_kernel("f", {}), nullptr);
  EXPECT_THROW(run_kernel("step", {.kernel = kernel}, false), LaunchError);
}

TEST(Refusals, NameTheKernelAndInstructionAndSpareTheRestOfTheModule) {
  const auto compiled = rig::compile({R"(__device__ __noinline__ float sample(cudaTextureObject_t image) {
      return texCubemap<float>(image, 1, 2, 3);
    }
    __global__ void textured(float* out) { *out = sample(*out); }
    __global__ void allocates(float** out) { *out = static_cast<float*>(malloc(4)); }
    __global__ void plain(float* out) { *out = 1; })"},
                                     {"textured", "allocates", "plain"});
  const auto module = load_module(compiled.images);
  const auto failure = [&](const char* name) {
    return Call{module, compiled.kernels.at(name).symbol}.writes(rig::allocate("out", 8)).failure();
  };
  EXPECT_THAT(failure("textured"), AllOf(HasSubstr("cannot run kernel 'textured': 'tex.cube.v4.f32.f32"),
                                         HasSubstr("unit0.yaml:2")));
  EXPECT_THAT(failure("allocates"), HasSubstr("the function 'malloc' is not available"));
  EXPECT_EQ(failure("plain"), "");
}

TEST(Refusals, CoverModifiersTypesAndOperands) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"wgmma.fence.sync.aligned", "the instruction is not supported"},
      {"mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r, r}, {r, r}, {r, r}, {r, r}, r, 0",
       "sparse matrices are not supported"},
      {"mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 {r}, {r}, {r}, {r}", "not supported for its type"},
      {"mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc {r, r}, r, r, {r, r}",
       "its shape is missing or not"},
      {"mma.sync.aligned.m8n8k16.row.col.f32.s8.s8.f32 {r, r}, r, r, {r, r}", "not supported together"},
      {"mma.sync.aligned.m8n8k16.col.row.s32.s8.s8.s32 {r, r}, r, r, {r, r}", "only with .row.col"},
      {"wmma.load.c.sync.aligned.row.m8n8k4.s8 {r}, [x]", "not supported for its type"},
      {"ldmatrix.sync.aligned.m8n8.x4.b16 {r, r}, [x]", "its operand 1 should have 4 registers, not 2"},
      {"add.fancy.s32 r, r, r", "the modifier '.fancy' is not supported"},
      {"ld.shared::cluster.u32 r, [x]", "the modifier '.shared::cluster' is not supported"},
      {"add.b128 x, x, x", "its type is missing or not supported"},
      {"add.s32 r, r", "too few operands"},
      {"add.s32 r, r, r, r", "too many operands"},
      {"add.s64 r, x, x", "the register 'r' does not fit"},
      {"add.s32 1, r, r", "must go to a declared register"},
      {"@r ret", "the register 'r' does not fit"},
      {"mov.u32 r, %clusterid.x", "'%clusterid' is not defined"},
      {"ld.v4.u32 {r, r}, [x]", "its vector does not fit"},
      {"shfl.up.b32 r, r, 1, 0, -1", "only with one of .sync"},
      {"bra nowhere", "there is no label 'nowhere'"},
      {"call f, (r)", "'f' is no function that takes these arguments"},
  };
  for (const auto& [statement, reason] : cases) {
    EXPECT_THAT(refusal({ptx_image(".func f {} .entry k { .reg .b32 r; .reg .b64 x;\n" + statement + "; }")}),
                AllOf(HasSubstr("kernel 'k': '" + statement + "' at line 2 of the PTX of 'test.ptx'"),
                      HasSubstr(reason)));
  }
}

TEST(Refusals, MalformedTextIsAnInputError) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\n.entry k {", "'test.ptx', line 2: expected an instruction, but the text ends"},
      {"/* open", "a comment is never closed"},
      {".file 1 \"open", "a string is never closed"},
      {".address_size 32", "only 64-bit addresses"},
      {".global .u32 v[1] = {1, 2};", "more initial values than elements"},
      {".global .u32 v[99999999999][99999999999];", "too large"},
      {".global .u32 v = 99999999999999999999;", "is not a number that PTX can hold"},
      {".global .align 3 .u32 v;", "power of two"},
      {".global .u64 v = absent;", "needs 'absent', which is not defined"},
      {".entry k { a: a: }", "defined twice"},
      {".entry k { .local .b8 huge[1000000]; }", "bytes of local memory"},
      {"\x01\xff", "found '?'"},
  };
  for (const auto& [text, reason] : cases) EXPECT_THAT(refusal({ptx_image(text)}), HasSubstr(reason));
  EXPECT_THAT(refusal({{runtime::Image::Format::cubin, "k.cubin",
                        "\x7F"
                        "ELF"}}),
              HasSubstr("'k.cubin': it is machine code"));
  EXPECT_THAT(refusal({{runtime::Image::Format::ptx, "empty.ptx", ""}}), HasSubstr("expected '.version'"));
}

// It has no loop, and the damage adds no branch, so every version ends.
constexpr std::string_view sample = R"(
  .global .u32 table [ 2 ] [ 2 ] = { { 1 , 2 } , { 3 } } ; .global .u64 entry = half ; .extern .shared .b8 pool [ ] ;
  .func ( .param .b32 result ) half ( .param .b32 value ) {
    .reg .b32 r ; ld .param .b32 r , [ value ] ; shr .s32 r , r , 1 ; st .param .b32 [ result ] , r ; ret ; }
  .entry k ( .param .u64 out ) .maxntid 64 {
    .reg .b32 r < 4 > ; .reg .b64 x , y ; .reg .pred p ; .local .align 8 .b8 cell [ 8 ] ; .shared .f32 tile [ 40 ] ;
    .loc 1 2 3 ld .param .u64 x , [ out ] ; mov .u32 r0 , %tid .x ; ld .global .u64 y , [ entry ] ;
    { .param .b32 a ; .param .b32 b ; st .param .b32 [ a ] , r0 ; call ( b ) , y , ( a ) , shape ; ld .param .b32 r1 , [ b ] ; }
    st .local .v2 .b32 [ cell ] , { r0 , r1 } ; ld .local .b64 y , [ cell ] ; mov .b64 { r2 , r3 } , y ;
    shfl .sync .bfly .b32 r2 | p , r1 , 1 , 31 , -1 ; @ ! p div .s32 r2 , r2 , r0 ; bar .sync 0 ;
    atom .shared .add .f32 r3 , [ tile + 4 ] , 0f3F800000 ; cvt .rzi .s32 .f32 r3 , r3 ; mad .wide .u32 x , r0 , 4 , x ;
    st .global .b32 [ x ] , r3 ; } )";

TEST(Refusals, DamagedTextRunsOrThrowsButNeverCrashes) {
  std::vector<std::string> tokens;
  std::istringstream stream{std::string{sample}};
  for (std::string token; stream >> token;) tokens.push_back(token + " ");
  const runtime::Span out = rig::allocate("out", 160);
  std::mt19937 random;
  int ran = 0;
  constexpr int attempts = 3000;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    std::vector<std::string> damaged = tokens;
    for (int edit = 0; edit < attempt % 3; ++edit) {
      const std::string other = random() % 4 == 0 ? "" : tokens[random() % tokens.size()];
      damaged[random() % tokens.size()] = other;
    }
    std::string text;
    for (const std::string& token : damaged) text += token;
    try {
      Call{load_module({ptx_image(text)}), "k", {}, {40}}.writes(out).run();
      ++ran;
    } catch (const Error& error) {
      ASSERT_NE(attempt % 3, 0) << error.what();
    }
  }
  EXPECT_LT(ran, attempts / 2);
}

TEST(RefuseLaunch, KnowsTheKernelsBoundsAndTheDevicesLimits) {
  const auto module = load_module({ptx_image(R"(
    .entry bounded .maxntid 16, 4 { .shared .b8 tile[1024]; .reg .b32 r; mov.u32 r, tile; }
    .entry exact .reqntid 8, 2 {}
    .entry greedy { .shared .b8 tile[49153]; .reg .b32 r; mov.u32 r, tile; })")});
  const auto bounded = module->find_kernel("bounded", {});
  const auto exact = module->find_kernel("exact", {});
  EXPECT_EQ(bounded->refuse_launch({1U << 20}, {64}, 226 * 1024, {}, false), std::nullopt);
  EXPECT_THAT(bounded->refuse_launch({}, {65}, 0, {}, false),
              Optional(HasSubstr("launch bounds allow at most 64")));
  EXPECT_THAT(bounded->refuse_launch({}, {}, 226 * 1024 + 1, {}, false),
              Optional(HasSubstr("1024 bytes of static")));
  EXPECT_THAT(bounded->refuse_launch({2}, {}, 0, {2}, false), Optional(HasSubstr("clusters")));
  EXPECT_THAT(bounded->refuse_launch({1, 70000}, {}, 0, {}, false),
              Optional(HasSubstr("a grid of 1 x 70000 x 1")));
  EXPECT_EQ(bounded->refuse_launch({132 * 32}, {64}, 0, {}, true), std::nullopt);
  EXPECT_THAT(bounded->refuse_launch({132 * 32 + 1}, {64}, 0, {}, true),
              Optional(HasSubstr("cannot be resident")));
  EXPECT_EQ(exact->refuse_launch({}, {8, 2}, 0, {}, false), std::nullopt);
  EXPECT_THAT(exact->refuse_launch({}, {16}, 0, {}, false), Optional(HasSubstr("requires 8 x 2 x 1")));
  EXPECT_THAT(exact->refuse_launch({}, {1024, 2}, 0, {}, false), Optional(HasSubstr("1 to 1024 threads")));
  EXPECT_THAT(module->find_kernel("greedy", {})->refuse_launch({}, {}, 0, {}, false),
              Optional(HasSubstr("must be dynamic")));
}

}  // namespace
}  // namespace hotgraph::ptx
