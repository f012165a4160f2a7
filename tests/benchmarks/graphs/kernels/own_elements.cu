// Each thread touches only the elements at its own index.

__global__ void affine(int n, float scale, float shift, const float* __restrict__ in,
                       float* __restrict__ out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = scale * in[i] + shift;
}

__global__ void axpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

__global__ void leaky_relu(int n, float slope, float* x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float value = x[i];
  x[i] = value > 0 ? value : slope * value;
}

__global__ void blend(int n, float weight, const float* __restrict__ other, float* __restrict__ x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = (1 - weight) * x[i] + weight * other[i];
}

__global__ void clip(int n, float low, float high, float* x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = fminf(fmaxf(x[i], low), high);
}

__global__ void add_gated(int n, float gain, const float* __restrict__ gate, const float* __restrict__ value,
                          float* __restrict__ x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  x[i] += gain * value[i] / (1 + expf(-gate[i]));
}

__global__ void scramble(unsigned n, unsigned seed, unsigned* keys) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned key = keys[i] + seed;
  key ^= key << 13;
  key ^= key >> 17;
  keys[i] = key ^ (key << 5);
}

__global__ void add_noise(int n, float amplitude, const unsigned* keys, float* x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += amplitude * (keys[i] * 0x1p-32f - 0.5f);
}
