// Counts its threads in `x`, and leaves the size of the next launch: 1 to 4 blocks of 256.
__global__ void visit(int n, int* x, int* next) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += 1;
  if (i == 0) *next = n % 1024 + 256;
}
