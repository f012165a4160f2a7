#include <gmock/gmock.h>

#include <cstring>

#include "hotgraph/error.hpp"
#include "runtime/cpu/ptx/interpreter.hpp"
#include "tests/runtime/ptx/rig/rig.hpp"

namespace hotgraph::ptx {
namespace {

using rig::allocate;
using rig::Call;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;

// The tests name lines of this text, whose first line is the #include.
constexpr const char* source = R"(#include <cuda_fp16.h>
#define KERNEL extern "C" __global__ void
KERNEL copy(const int* from, int* to, int shift) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int value = from[i + shift];
  to[i] = value;
}
KERNEL wide(const char* bytes, float4* to, int at) { *to = *reinterpret_cast<const float4*>(bytes + at); }
KERNEL tiles(int* to, int at) {
  __shared__ int first[8], second[8];
  first[threadIdx.x + at] = 1;
  second[threadIdx.x] = 2;
  __syncthreads();
  *to = first[1] + second[2];
}
KERNEL dynamic(int* to, int at) { extern __shared__ int cells[]; cells[at] = 1; *to = cells[0]; }
KERNEL stack(int* to, int at) { int cells[4] = {1, 2, 3, *to}; cells[*to] = 5; *to = cells[at]; }
__constant__ int table[4];
__device__ int counts[4];
KERNEL constant(int* to, int at) { *to = table[at]; }
KERNEL variable(int*, int at) { counts[at] = 1; }
KERNEL unconst(int*, int at) { int* hidden = table; asm("" : "+l"(hidden)); hidden[at] = 1; }
struct Row { int cells[4]; };
KERNEL parameter(int* to, int at, const __grid_constant__ Row row) { *to = row.cells[at]; }
KERNEL toolkit(__half* to, int at) {
  atomicAdd(to + at, __float2half(1));
}
__device__ __noinline__ void put(int* to) {
  *to = 1;
}
KERNEL helper(int* to, int at) { put(to + at); }
KERNEL raw(unsigned long long address) { *reinterpret_cast<int*>(address) = 1; }
KERNEL either(int* even, int* odd) { (threadIdx.x % 2 ? odd : even)[threadIdx.x / 2] = 7; }
KERNEL wild_call(unsigned long long address) { reinterpret_cast<void (*)(int*)>(address)(nullptr); }
KERNEL unterminated(const char* text) { printf("%s", text); }
extern "C" __device__ void cudaGraphSetConditional(cudaGraphConditionalHandle, unsigned);
KERNEL decide(cudaGraphConditionalHandle handle) { cudaGraphSetConditional(handle, 7); }
KERNEL tile(int* to, int at) {
  asm volatile("wmma.store.d.sync.aligned.row.m16n16k16.f16 [%0], {%1, %1, %1, %1}, 12;" :: "l"(to + at), "r"(at));
}
)";

class Checks : public testing::Test {
 protected:
  Call call(const std::string& kernel, Dim3 grid = {}, Dim3 block = {}) {
    return {module_, kernel, grid, block};
  }
  std::string failure_at(const std::string& kernel, int at) {
    return call(kernel).writes(y_).value(at).failure();
  }

  std::shared_ptr<runtime::Module> module_ = load_module(rig::compile({source}, {}).images);
  runtime::Span x_ = allocate("x", 400);
  runtime::Span y_ = allocate("y", 400);
};

TEST_F(Checks, AnOverrunNamesTheNodeBufferOffsetThreadAndLine) {
  EXPECT_EQ(call("copy", {2}, {50}).reads(x_).writes(y_).value(0).failure(), "");
  EXPECT_EQ(call("copy", {2}, {50}).reads(x_).writes(y_).value(3).failure(),
            "node 'step' failed: kernel 'copy' reads 4 bytes at offset 400 of buffer 'x', out of bounds: it "
            "has 400 "
            "bytes; in block (1, 0, 0), thread (47, 0, 0), at unit0.yaml:5");
}

TEST_F(Checks, AMatrixInstructionNeedsItsWholeTileAndItsWholeWarp) {
  EXPECT_EQ(call("tile", {}, {32}).writes(y_).value(2).failure(), "");
  EXPECT_THAT(call("tile", {}, {32}).writes(y_).value(3).failure(),
              AllOf(HasSubstr("writes 4 bytes at offset 400 of buffer 'y', out of bounds"),
                    HasSubstr("thread (31, 0, 0)")));
  EXPECT_THAT(call("tile", {}, {16}).writes(y_).value(0).failure(),
              HasSubstr("in the lanes 0x0000ffff of its warp: all 32 must run it together"));
}

TEST_F(Checks, AnUnderrunHasANegativeOffset) {
  EXPECT_THAT(call("copy").reads(x_).writes(y_).value(-2).failure(),
              HasSubstr("offset -8 of buffer 'x', out of bounds"));
}

TEST_F(Checks, AWriteThroughAReadOnlyArgumentIsStoppedBeforeItLands) {
  rig::elements<int>(x_)[0] = 9;
  EXPECT_THAT(call("copy").reads(x_).reads(y_).value(0).failure(),
              AllOf(HasSubstr("writes 4 bytes at offset 0 of buffer 'y', which is read-only"),
                    HasSubstr("unit0.yaml:6")));
  EXPECT_THAT(rig::values<int>(y_), Each(0));
}

TEST_F(Checks, AnAccessMustStayInsideItsSlice) {
  EXPECT_THAT(call("copy", {}, {11}).reads(x_).writes({y_.memory, 40, 40}).value(0).failure(),
              HasSubstr("offset 80 of buffer 'y', outside the slice that it was given, bytes 40 to 80"));
  EXPECT_THAT(call("copy").reads({x_.memory, 8, 0}).writes(y_).value(0).failure(),
              HasSubstr("offset 8 of buffer 'x', outside the slice that it was given, bytes 8 to 8"));
}

TEST_F(Checks, OverlappingSlicesAllowWhatEitherAllows) {
  EXPECT_EQ(call("copy", {}, {20}).reads({x_.memory, 0, 48}).writes({x_.memory, 40, 80}).value(0).failure(),
            "");
  EXPECT_THAT(call("copy", {}, {21}).reads(x_).writes({x_.memory, 40, 80}).value(0).failure(),
              HasSubstr("offset 120 of buffer 'x', which is read-only"));
}

TEST_F(Checks, AVectorMustBeAlignedAndWhollyInside) {
  const auto load = [&](std::size_t bytes, int at) {
    return call("wide").reads({x_.memory, 0, bytes}).writes(y_).value(at).failure();
  };
  EXPECT_EQ(load(32, 16), "");
  EXPECT_THAT(load(32, 4), HasSubstr("16 bytes at offset 4 of buffer 'x', misaligned"));
  EXPECT_THAT(load(31, 16), HasSubstr("16 bytes at offset 16 of buffer 'x', outside the slice"));
  EXPECT_THAT(load(3, 0), HasSubstr("16 bytes at offset 0 of buffer 'x', outside the slice"));
}

TEST_F(Checks, LanesMayUseDifferentBuffers) {
  call("either", {}, {200}).writes(x_).writes(y_).run();
  EXPECT_THAT(rig::values<int>(x_), Each(7));
  EXPECT_THAT(rig::values<int>(y_), Each(7));
}

TEST_F(Checks, EveryStateSpaceIsChecked) {
  EXPECT_THAT(failure_at("tiles", 8),
              AllOf(HasSubstr("offset 32 of shared variable 'tiles::first'"), HasSubstr("yaml:11")));
  EXPECT_THAT(call("dynamic").writes(y_).value(4).shared_bytes(16).failure(),
              HasSubstr("offset 16 of dynamic shared memory, out of bounds: it has 16 bytes"));
  EXPECT_THAT(failure_at("stack", 4), HasSubstr("offset 16 of its local memory, out of bounds"));
  EXPECT_THAT(failure_at("constant", 4), HasSubstr("offset 16 of constant 'table', out of bounds"));
  EXPECT_THAT(failure_at("variable", -1), HasSubstr("offset -4 of variable 'counts', out of bounds"));
  EXPECT_THAT(failure_at("unconst", 1), HasSubstr("offset 4 of constant 'table', which is read-only"));
  EXPECT_THAT(call("parameter").writes(y_).value(4).value(std::array<int, 4>{}).failure(),
              HasSubstr("offset 28 of its parameters, out of bounds"));
}

TEST_F(Checks, TheLineIsTheUsersEvenInsideAToolkitHeader) {
  EXPECT_THAT(failure_at("toolkit", 200), testing::EndsWith("at unit0.yaml:26"));
  EXPECT_THAT(failure_at("helper", 100), testing::EndsWith("at unit0.yaml:29"));
}

TEST_F(Checks, OtherHostMemoryIsOutOfReach) {
  int secret = 0;
  EXPECT_THAT(call("raw").value(&secret).failure(),
              HasSubstr("out of bounds of all memory that it was given"));
  EXPECT_EQ(secret, 0);
  EXPECT_THAT(call("raw").value(std::uint64_t{8}).failure(), HasSubstr("offset 8 of a null pointer"));
  for (std::uint64_t top = 0; top < 512; ++top) {
    EXPECT_NE(call("raw").value((top << 55) - 4).failure(), "") << top;
    EXPECT_THAT(call("wild_call").value((top << 55) + 8).failure(), HasSubstr("which is no function"));
  }
}

TEST_F(Checks, PrintfCannotReadPastABuffer) {
  std::memset(x_.address(), 'a', x_.bytes);
  EXPECT_THAT(call("unterminated").reads(x_).failure(),
              HasSubstr("reads 1 byte at offset 400 of buffer 'x'"));
}

TEST_F(Checks, OnlyAHandleThatWasGivenCanBeSet) {
  std::uint32_t value = 0;
  EXPECT_THAT(call("decide").value(&value).failure(), HasSubstr("no handle that it was given"));
  EXPECT_EQ(value, 0U);

  runtime::KernelOp op = call("decide").value(&value).op();
  op.handles = {{.offset = 0}};
  run_kernel("step", op, false);
  EXPECT_EQ(value, 7U);
}

TEST_F(Checks, TheLowestFailingBlockIsAlwaysTheOneReported) {
  const runtime::Span from = allocate("from", 4 * 256 * 300);
  const runtime::Span to = allocate("to", 4 * 256 * 400);
  for (int attempt = 0; attempt < 10; ++attempt) {
    EXPECT_THAT(call("copy", {400}, {256}).reads(from).writes(to).value(5).failure(),
                HasSubstr("block (299, 0, 0), thread (251, 0, 0)"));
  }
}

}  // namespace
}  // namespace hotgraph::ptx
