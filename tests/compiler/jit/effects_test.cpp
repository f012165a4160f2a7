#include "compiler/effects/effects.hpp"

#include "runtime/api/descriptors.hpp"
#include "tests/compiler/jit/fixture.hpp"

namespace hotgraph::jit {
namespace {

using effects::Polynomial;
using effects::Special;

class EffectsTest : public CompilerTest {
 protected:
  static const effects::Effects* effects_of(const Outcome& outcome) {
    return outcome.module().kernels.at("k").effects.get();
  }
  static const effects::PointerUse& use_at(const effects::Effects& all, std::uint32_t offset) {
    return all.pointers.at(
        std::ranges::find_if(all.pointers,
                             [&](const effects::PointerUse& use) { return use.where.holds(offset); }) -
        all.pointers.begin());
  }
};

constexpr const char* shifted_copy = R"(
  __global__ void k(const float* x, double* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i + 1];
  })";

TEST_F(EffectsTest, EachAccessHasItsIndexAndItsGuardOnEveryTarget) {
  const auto x = [](Special which) { return Polynomial::variable(effects::special_variable(which, 0)); };
  const Polynomial i = x(Special::block_index) * x(Special::block_size) + x(Special::thread_index);
  const effects::Guard below_n{i, Polynomial::variable(effects::parameter_variable(16, 4)), 1};
  for (const bool lto : {false, true}) {
    for (const Target& target : {cpu, gpu}) {
      ModuleRequest request = inline_module(shifted_copy);
      request.lto = lto;
      const Outcome outcome = compile(request, target);
      ASSERT_NE(effects_of(outcome), nullptr);
      EXPECT_THAT(use_at(*effects_of(outcome), 0).accesses,
                  testing::ElementsAre(effects::IndexedAccess{i * 4 + 4, 4, false, {below_n}}));
      EXPECT_THAT(use_at(*effects_of(outcome), 8).accesses,
                  testing::ElementsAre(effects::IndexedAccess{i * 8, 8, true, {below_n}}));
    }
  }
}

TEST_F(EffectsTest, TheCacheGivesThemBackWhole) {
  const Outcome outcome = compile(inline_module(shifted_copy), cpu);
  const std::string& ptx = outcome.module().images.front().bytes;
  const auto fresh = effects::analyse(std::array{std::string_view{ptx}},
                                      std::array{outcome.module().kernels.at("k").symbol});
  ASSERT_TRUE(fresh.front());
  EXPECT_EQ(*effects_of(compile(inline_module(shifted_copy), cpu)), *fresh.front());
  const std::string text = effects::to_text(fresh.front());
  EXPECT_EQ(effects::from_text(text.substr(0, text.size() / 2)), std::nullopt);
}

TEST_F(EffectsTest, CallsAreFollowedIntoOtherUnitsAndEachHasItsOwnStaticFunctions) {
  write("a.cu", R"(
    __device__ void put(const float*);
    static __noinline__ __device__ void touch(const float* p) { asm volatile("" ::"f"(*p)); }
    __global__ void k(const float* x, const float* y, const float** t) { put(x); touch(y); *t = y; })");
  write("b.cu", R"(
    static __noinline__ __device__ void touch(const float* p) { *const_cast<float*>(p) = 1; }
    __device__ void put(const float* p) { touch(p); })");
  const Outcome outcome = compile(file_module({"a.cu", "b.cu"}));
  ASSERT_NE(effects_of(outcome), nullptr);
  EXPECT_TRUE(use_at(*effects_of(outcome), 0).is_written);
  EXPECT_FALSE(use_at(*effects_of(outcome), 0).escapes);
  EXPECT_FALSE(use_at(*effects_of(outcome), 8).is_written);
  EXPECT_TRUE(use_at(*effects_of(outcome), 8).escapes);
}

TEST_F(EffectsTest, AnAsynchronousCopyReadsItsSourceAndWritesItsDestination) {
  const Outcome outcome = compile(inline_module(R"(
    __global__ void k(const char* from, const char* to) {
      __shared__ __align__(16) char tile[16];
      const unsigned at = __cvta_generic_to_shared(tile);
      asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(at), "l"(from));
      asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16;" ::"l"(to), "r"(at));
    })"));
  ASSERT_NE(effects_of(outcome), nullptr);
  EXPECT_FALSE(use_at(*effects_of(outcome), 0).is_written);
  EXPECT_TRUE(use_at(*effects_of(outcome), 8).is_written);
  EXPECT_FALSE(use_at(*effects_of(outcome), 8).is_indexed);
}

TEST_F(EffectsTest, AHandleIsTracedToItsParameter) {
  using effects::HandleKind;
  using enum runtime::TextureGeometry;
  const Outcome outcome = compile(inline_module(R"(
    __global__ void k(cudaTextureObject_t t, cudaSurfaceObject_t s, cudaTextureObject_t table) {
      surf1Dwrite(tex2D<float2>(t, 0, 0).y + tex1Dfetch<int>(table, 1), s, 0);
    })"));
  ASSERT_NE(effects_of(outcome), nullptr);
  EXPECT_THAT(
      effects_of(outcome)->handles,
      testing::ElementsAre(effects::HandleUse{{0, 8}, HandleKind::texture, plane, false, true, true, 2},
                           effects::HandleUse{{8, 8}, HandleKind::surface, line, true, true},
                           effects::HandleUse{{16, 8}, HandleKind::texture, flat, false, true, false, 1}));
  EXPECT_THAT(effects_of(outcome)->dereferences, testing::IsEmpty());
}

TEST_F(EffectsTest, AHandleFromMemoryLeadsAnywhere) {
  const Outcome outcome =
      compile(inline_module("__global__ void k(const cudaSurfaceObject_t* s) { surf1Dwrite(1.0f, *s, 0); }"));
  ASSERT_NE(effects_of(outcome), nullptr);
  EXPECT_THAT(effects_of(outcome)->dereferences, testing::Contains(effects::Dereference{{}, true}));
}

TEST_F(EffectsTest, FreeingIsAWriteThroughAStoredPointer) {
  const Outcome outcome = compile(inline_module("__global__ void k(float* const* t) { free(*t); }"));
  ASSERT_NE(effects_of(outcome), nullptr);
  EXPECT_THAT(effects_of(outcome)->dereferences, testing::Contains(effects::Dereference{{}, true}));
}

TEST_F(EffectsTest, MachineCodeAndAnInstructionThatCannotBeReadGiveNone) {
  write("k.cubin", compile(inline_module(shifted_copy)).module().images.front().bytes);
  EXPECT_EQ(effects_of(compile(file_module({"k.cubin"}))), nullptr);
  EXPECT_EQ(effects_of(compile(inline_module(
                R"(__global__ void k(const int* x) { asm volatile("st.u32 [%0 + 2 * 4], 1;" ::"l"(x)); })"))),
            nullptr);
}

}  // namespace
}  // namespace hotgraph::jit
