// Multiplying by 3 loses nothing modulo 2^32, so the last result depends on every step before it, and on
// their order.
extern "C" __global__ void advance(int n, unsigned add, const unsigned* __restrict__ in,
                                   unsigned* __restrict__ out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 3 * in[i] + add;
}

extern "C" __global__ void advance_in_place(int n, unsigned add, unsigned* x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = 3 * x[i] + add;
}

// A thread reads what another block wrote, so no two of these can share a launch. Two of them in a row give
// the same result as two of `advance`.
extern "C" __global__ void advance_mirrored(int n, unsigned add, const unsigned* __restrict__ in,
                                            unsigned* __restrict__ out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 3 * in[n - 1 - i] + add;
}
