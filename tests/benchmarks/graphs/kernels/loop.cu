extern "C" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);

// A whole iteration of a `while` node in one kernel: the work, the count and the test.
__global__ void advance_and_count(int n, unsigned add, unsigned* x, int* done, int iterations,
                                  unsigned long long handle) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = 3 * x[i] + add;
  if (i != 0) return;
  const int next = *done + 1;
  *done = next < iterations ? next : 0;
  cudaGraphSetConditional(handle, next < iterations);
}
