#include <cuda_bf16.h>
#include <mma.h>

using namespace nvcuda::wmma;

// Each warp multiplies matrices from padded shared memory, in two steps along k. The operands are small whole
// numbers, so every GPU gets the same sums. Then each element is changed by its place in the fragment.
template <int M, int N, int K, class Stored, class Factor, class Sum, class OrderA, class OrderB>
__device__ void multiply(const Word* in, Word* out, layout_t order) {
  constexpr int stride = 48;
  __shared__ __align__(32) Stored a[32 * stride], b[32 * stride];
  __shared__ __align__(32) Sum sums[2][M * N];
  for (int i = threadIdx.x; i < 32 * stride; i += blockDim.x) {
    a[i] = Stored(float(in[i] % 7));
    b[i] = Stored(float(in[i] / 7 % 5));
  }
  __syncthreads();

  const int warp = threadIdx.x / 32;
  fragment<matrix_a, M, N, K, Factor, OrderA> left;
  fragment<matrix_b, M, N, K, Factor, OrderB> right;
  fragment<accumulator, M, N, K, Sum> sum;
  fill_fragment(sum, Sum(warp));
  for (int step = 0; step < 2; ++step) {
    load_matrix_sync(left, step == 0 ? a : b, stride);
    load_matrix_sync(right, step == 0 ? b : a, stride);
    left.x[1] = Stored(float(threadIdx.x % 3));
    mma_sync(sum, left, right, sum);
  }
  // Lanes that come from a divergent branch must meet again.
  for (int k = 0; k < sum.num_elements; ++k) {
    if (in[threadIdx.x] >> k & 1) sum.x[k] = Sum(float(sum.x[k]) + float(k));
  }
  store_matrix_sync(sums[warp], sum, order == mem_row_major ? N : M, order);
  __syncthreads();
  for (int i = threadIdx.x; i < 2 * M * N; i += blockDim.x)
    out[i] = bits(float(sums[i / (M * N)][i % (M * N)]));
}

// run wmma_half 1 64 512
KERNEL(wmma_half) { multiply<16, 16, 16, half, half, float, row_major, col_major>(in, out, mem_row_major); }

// run wmma_half_sums 1 64 512
KERNEL(wmma_half_sums) {
  multiply<8, 32, 16, half, half, half, col_major, col_major>(in, out, mem_col_major);
}

// run wmma_bfloat 1 64 512
KERNEL(wmma_bfloat) {
  multiply<32, 8, 16, nv_bfloat16, nv_bfloat16, float, col_major, row_major>(in, out, mem_row_major);
}

// run wmma_tf32 1 64 512
KERNEL(wmma_tf32) {
  multiply<16, 16, 8, float, precision::tf32, float, row_major, row_major>(in, out, mem_col_major);
}

// run wmma_bytes 1 64 512
KERNEL(wmma_bytes) {
  multiply<16, 16, 16, signed char, signed char, int, row_major, row_major>(in, out, mem_row_major);
}

// run wmma_double 1 64 128
KERNEL(wmma_double) {
  multiply<8, 8, 4, double, double, double, row_major, col_major>(in, out, mem_row_major);
}
