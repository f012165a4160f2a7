// Threads read what other threads of an earlier kernel wrote. The integer kernels lose nothing modulo 2^32,
// so the last result depends on every step before it.

__global__ void diffuse(int side, float rate, const float* __restrict__ in, float* __restrict__ out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= side - 1 || y >= side - 1) return;
  const int i = y * side + x;
  out[i] = in[i] + rate * (in[i - 1] + in[i + 1] + in[i - side] + in[i + side] - 4 * in[i]);
}

__global__ void cross_stencil(int side, unsigned weight, const unsigned* __restrict__ in,
                              unsigned* __restrict__ out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= side || y >= side) return;
  const unsigned around = in[y * side + max(x - 1, 0)] + in[y * side + min(x + 1, side - 1)] +
                          in[max(y - 1, 0) * side + x] + in[min(y + 1, side - 1) * side + x];
  out[y * side + x] = in[y * side + x] + 2 * weight * around;
}

// In blocks of 16 by 16.
__global__ void transpose(int side, const unsigned* __restrict__ in, unsigned* __restrict__ out) {
  __shared__ unsigned tile[16][17];
  int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  if (x < side && y < side) tile[threadIdx.y][threadIdx.x] = in[y * side + x];
  __syncthreads();
  x = blockIdx.y * 16 + threadIdx.x;
  y = blockIdx.x * 16 + threadIdx.y;
  if (x < side && y < side) out[y * side + x] = tile[threadIdx.x][threadIdx.y];
}

// One block of 256.
__global__ void prefix_sum(int n, const unsigned* __restrict__ in, unsigned* __restrict__ out) {
  __shared__ unsigned sums[256];
  const int t = threadIdx.x;
  sums[t] = t < n ? in[t] : 0;
  __syncthreads();
  for (int distance = 1; distance < 256; distance *= 2) {
    const unsigned before = t >= distance ? sums[t - distance] : 0;
    __syncthreads();
    sums[t] += before;
    __syncthreads();
  }
  if (t < n) out[t] = sums[t];
}

// One block of 256.
__global__ void add_total(int n, unsigned weight, const unsigned* __restrict__ in,
                          unsigned* __restrict__ out) {
  __shared__ unsigned warps[8];
  const int t = threadIdx.x;
  const unsigned value = t < n ? in[t] : 0;
  unsigned sum = value;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (t % 32 == 0) warps[t / 32] = sum;
  __syncthreads();
  unsigned total = 0;
  for (int warp = 0; warp < 8; ++warp) total += warps[warp];
  if (t < n) out[t] = value + 2 * weight * total;
}
