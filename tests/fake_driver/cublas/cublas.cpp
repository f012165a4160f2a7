// Stands in for cuBLAS. A product calls `fake_gemm`, which the test points at something that launches
// kernels.
#include <cstddef>
#include <cstdint>

struct CUstream_st;  // NOLINT(readability-identifier-naming): it is CUDA's.

namespace {

using Size = std::int64_t;

void* current_stream = nullptr;
void* current_workspace = nullptr;

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming): they are cuBLAS's.
extern "C" {

int (*fake_gemm)(void* stream, void* workspace, Size rows) = nullptr;

int cublasCreate_v2(void** handle) {
  *handle = &current_stream;
  return 0;
}
int cublasDestroy_v2(void*) { return 0; }
int cublasSetMathMode(void*, int) { return 0; }
const char* cublasGetStatusName(int) { return "a failure"; }
int cublasSetStream_v2(void*, CUstream_st* stream) {
  current_stream = stream;
  return 0;
}
int cublasSetWorkspace_v2(void*, void* workspace, std::size_t) {
  current_workspace = workspace;
  return 0;
}
int cublasGemmEx_64(void*, int, int, Size, Size rows, Size, const void*, const void*, int, Size, const void*,
                    int, Size, const void*, void*, int, Size, int, int) {
  return fake_gemm(current_stream, current_workspace, rows);
}
// It has only to exist.
void cublasGemmStridedBatchedEx_64() {}
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop
