// A Llama-style decoder at batch 1. Weights and the key-value cache are bf16, and the rest is float. A warp
// computes a row of a product.

#include <cuda_bf16.h>

using bf16 = __nv_bfloat16;

constexpr int width = 576, heads = 9, kv_heads = 3, head = 64;
constexpr float lowest = -3e38f;

struct Sum {
  static constexpr float identity = 0;
  __device__ static float of(float a, float b) { return a + b; }
};

struct Max {
  static constexpr float identity = lowest;
  __device__ static float of(float a, float b) { return fmaxf(a, b); }
};

template <class Op>
__device__ float warp_reduce(float value) {
  for (int step = 16; step > 0; step /= 2) value = Op::of(value, __shfl_xor_sync(~0u, value, step));
  return value;
}

// Every thread gets the result.
template <class Op>
__device__ float block_reduce(float value) {
  __shared__ float warps[32];
  const int lane = threadIdx.x % 32;
  value = warp_reduce<Op>(value);
  if (lane == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  value = lane < blockDim.x / 32 ? warps[lane] : Op::identity;
  __syncthreads();
  return warp_reduce<Op>(value);
}

// Of eight elements, which take one load of `w` and two of `x`.
__device__ float dot_of_eight(const bf16* w, const float* x) {
  const int4 packed = *reinterpret_cast<const int4*>(w);
  const auto* pairs = reinterpret_cast<const __nv_bfloat162*>(&packed);
  float sum = 0;
#pragma unroll
  for (int k = 0; k < 2; ++k) {
    const float4 v = reinterpret_cast<const float4*>(x)[k];
    const float2 a = __bfloat1622float2(pairs[2 * k]), b = __bfloat1622float2(pairs[2 * k + 1]);
    sum += a.x * v.x + a.y * v.y + b.x * v.z + b.y * v.w;
  }
  return sum;
}

template <int Length>
__device__ float warp_dot(const bf16* row, const float* x) {
  float sum = 0;
#pragma unroll
  for (int start = 0; start < Length; start += 256) {
    const int at = start + threadIdx.x % 32 * 8;
    if (at < Length) sum += dot_of_eight(row + at, x + at);
  }
  return warp_reduce<Sum>(sum);
}

// Each block normalizes for itself, which saves a kernel. The result is `scaled` times what is returned.
__device__ float rms_norm(const float* x, const bf16* gain, float* scaled) {
  float squares = 0;
  for (int k = threadIdx.x; k < width; k += blockDim.x) {
    squares += x[k] * x[k];
    scaled[k] = x[k] * __bfloat162float(gain[k]);
  }
  return rsqrtf(block_reduce<Sum>(squares) / width + 1e-5f);
}

__device__ int warp_index() { return (blockIdx.x * blockDim.x + threadIdx.x) / 32; }

__global__ void look_up(const int* tokens, const int* position, const bf16* embedding, float* x) {
  x[threadIdx.x] = __bfloat162float(embedding[tokens[*position] * width + threadIdx.x]);
}

template <int RowsPerWarp>
__global__ void project(const float* __restrict__ x, const bf16* __restrict__ gain,
                        const bf16* __restrict__ w, float* __restrict__ out) {
  __shared__ __align__(16) float scaled[width];
  const float factor = rms_norm(x, gain, scaled);
#pragma unroll
  for (int k = 0; k < RowsPerWarp; ++k) {
    const int row = warp_index() * RowsPerWarp + k;
    const float sum = warp_dot<width>(w + row * width, scaled);
    if (threadIdx.x % 32 == 0) out[row] = factor * sum;
  }
}

__global__ void gated_mlp(const float* __restrict__ x, const bf16* __restrict__ gain,
                          const bf16* __restrict__ w_gate, const bf16* __restrict__ w_up,
                          float* __restrict__ out) {
  __shared__ __align__(16) float scaled[width];
  const float factor = rms_norm(x, gain, scaled);
  const int row = warp_index();
  const float gate = factor * warp_dot<width>(w_gate + row * width, scaled);
  const float up = factor * warp_dot<width>(w_up + row * width, scaled);
  if (threadIdx.x % 32 == 0) out[row] = up * gate / (1 + expf(-gate));
}

template <int Length>
__global__ void add_product(const float* __restrict__ in, const bf16* __restrict__ w, float* __restrict__ x) {
  const int row = warp_index();
  const float sum = warp_dot<Length>(w + row * Length, in);
  if (threadIdx.x % 32 == 0) x[row] += sum;
}

// Element k of a head, with the rotary embedding of its position.
__device__ float rotated(const float* vector, int k, int position) {
  float sine, cosine;
  sincosf(position * exp2f(-log2f(1e5f) * (k % (head / 2)) / (head / 2)), &sine, &cosine);
  return vector[k] * cosine + (k < head / 2 ? -vector[k + head / 2] : vector[k - head / 2]) * sine;
}

// A block of 256 for each query head. The heads that share a cache all append the same key and value to it.
__global__ void attention(const float* __restrict__ qkv, const int* __restrict__ position, int context,
                          bf16* keys, bf16* values, float* __restrict__ out) {
  extern __shared__ float weights[];
  __shared__ __align__(16) float query[head];
  __shared__ float2 partial[8][head / 2];
  const int now = *position, t = threadIdx.x, group = blockIdx.x / (heads / kv_heads);
  keys += group * context * head;
  values += group * context * head;
  if (t < head) {
    query[t] = rotated(qkv + blockIdx.x * head, t, now) * rsqrtf(head);
  } else if (t < 2 * head) {
    keys[now * head + t % head] = __float2bfloat16(rotated(qkv + (heads + group) * head, t % head, now));
  } else if (t < 3 * head) {
    values[now * head + t % head] = __float2bfloat16(qkv[(heads + kv_heads + group) * head + t % head]);
  }
  __syncthreads();

  float highest = lowest;
  for (int past = t; past <= now; past += blockDim.x) {
    float score = 0;
#pragma unroll
    for (int k = 0; k < head; k += 8) score += dot_of_eight(keys + past * head + k, query + k);
    weights[past] = score;
    highest = fmaxf(highest, score);
  }
  highest = block_reduce<Max>(highest);
  float total = 0;
  for (int past = t; past <= now; past += blockDim.x) {
    weights[past] = expf(weights[past] - highest);
    total += weights[past];
  }
  total = block_reduce<Sum>(total);

  float2 sum{};
#pragma unroll 4
  for (int past = t / 32; past <= now; past += 8) {
    const float2 value =
        __bfloat1622float2(reinterpret_cast<const __nv_bfloat162*>(values + past * head)[t % 32]);
    sum.x += weights[past] * value.x;
    sum.y += weights[past] * value.y;
  }
  partial[t / 32][t % 32] = sum;
  __syncthreads();
  if (t >= head) return;
  float result = 0;
  for (int warp = 0; warp < 8; ++warp) result += reinterpret_cast<const float*>(partial[warp])[t];
  out[blockIdx.x * head + t] = result / total;
}

// Records the likeliest token, and moves on to the next position. One block.
__global__ void choose(const float* __restrict__ logits, int vocabulary, int* choices, int* position) {
  float best = lowest;
  int token = 0;
#pragma unroll 8
  for (int k = threadIdx.x; k < vocabulary; k += blockDim.x) {
    if (logits[k] <= best) continue;
    best = logits[k];
    token = k;
  }
  const float highest = block_reduce<Max>(best);
  const float winner = block_reduce<Max>(best == highest ? token : lowest);
  if (threadIdx.x == 0) choices[(*position)++] = winner;
}
