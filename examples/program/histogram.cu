// An ordinary CUDA program, which fills an array and counts its values. Build and run it with
//   nvcc histogram.cu -o histogram && ./histogram
// histogram.yaml takes this same file as its module.
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <vector>

#define CHECK(call)                                                   \
  if (const cudaError_t status = (call); status != cudaSuccess) {     \
    std::cerr << #call << ": " << cudaGetErrorString(status) << '\n'; \
    std::exit(EXIT_FAILURE);                                          \
  }

#ifndef BINS
#define BINS 64
#endif

struct Histogram {
  uint counts[BINS];

  __device__ void add(uint bin, uint count) { atomicAdd(&counts[bin], count); }
  void print() const {
    for (const uint count : counts) std::cout << count << ' ';
    std::cout << '\n';
  }
};

__host__ __device__ inline int32_t value_at(int64_t index) { return index % (BINS + 1) % BINS; }

__global__ void fill(int32_t* values, int64_t n) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) values[i] = value_at(i);
}

// Each block counts in shared memory first, so that few atomics reach global memory.
__global__ void count(const int32_t* values, int64_t n, Histogram* total) {
  __shared__ Histogram own;
  for (uint bin = threadIdx.x; bin < BINS; bin += blockDim.x) own.counts[bin] = 0;
  __syncthreads();
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) own.add(values[i], 1);
  __syncthreads();
  for (uint bin = threadIdx.x; bin < BINS; bin += blockDim.x) total->add(bin, own.counts[bin]);
}

int main() {
  const int64_t n = 1 << 20;
  int32_t* values;
  Histogram* total;
  CHECK(cudaMalloc(&values, n * sizeof *values));
  CHECK(cudaMalloc(&total, sizeof *total));
  CHECK(cudaMemset(total, 0, sizeof *total));
  fill<<<(n + 255) / 256, 256>>>(values, n);
  count<<<(n + 255) / 256, 256>>>(values, n, total);
  Histogram result;
  CHECK(cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost));
  result.print();

  std::vector<uint> expected(BINS);
  for (int64_t i = 0; i < n; ++i) ++expected[value_at(i)];
  return expected == std::vector<uint>(result.counts, result.counts + BINS) ? EXIT_SUCCESS : EXIT_FAILURE;
}
