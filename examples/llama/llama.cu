// The products and the attention of a Llama-style model, for one token. Weights and the key-value cache are bf16,
// and the rest is float. llama.yaml defines WIDTH, HIDDEN, HEADS, KV_HEADS and CONTEXT.

#include <cuda_bf16.h>

using bf16 = __nv_bfloat16;

constexpr int head = 64;
static_assert(WIDTH == HEADS * head && HIDDEN % 64 == 0, "a head must have 64 elements, and HIDDEN a multiple of 64");

// These kernels wait for memory, and are too small to fill a GPU. Asking for only one block on a multiprocessor lets
// the assembler spend registers on having all of a row's loads in flight at once.
#define LOW_LATENCY __launch_bounds__(256, 1)

__device__ int lane() { return threadIdx.x % 32; }
__device__ int warp_in_grid() { return (blockIdx.x * blockDim.x + threadIdx.x) / 32; }

// Adds up the lanes whose numbers differ only in the bits from `first` to below `end`. Each gets the sum.
__device__ float sum_of_lanes(float value, int first = 1, int end = 32) {
  for (int bit = first; bit < end; bit *= 2) value += __shfl_xor_sync(~0u, value, bit);
  return value;
}

__device__ float2 unpack(unsigned pair) { return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xFFFF0000)}; }

// One row of `matrix` times `x`, by a whole warp. A token reads each weight once, so `__ldcs` has the L2 cache drop
// them first, and keep the keys and values.
template <int Length>
__device__ float dot(const bf16* matrix, int row, const float* x) {
  const auto* pairs = reinterpret_cast<const unsigned*>(matrix + size_t(row) * Length) + lane();
  const auto* inputs = reinterpret_cast<const float2*>(x) + lane();
  float sum = 0;
#pragma unroll
  for (int j = 0; j < Length / 2; j += 32) {
    const float2 w = unpack(__ldcs(pairs + j)), v = inputs[j];
    sum = fmaf(w.x, v.x, fmaf(w.y, v.y, sum));
  }
  return sum_of_lanes(sum);
}

__global__ void product(const float* x, const bf16* matrix, int rows, float* y) {
  const int row = warp_in_grid();
  if (row >= rows) return;
  const float sum = dot<WIDTH>(matrix, row, x);
  if (lane() == 0) y[row] = sum;
}

template <int Length>
__global__ void LOW_LATENCY add_product(const float* x, const bf16* matrix, float* y) {
  const int row = warp_in_grid();
  const float before = y[row], sum = dot<Length>(matrix, row, x);
  if (lane() == 0) y[row] = before + sum;
}

__global__ void LOW_LATENCY swiglu(const float* x, const bf16* w_gate, const bf16* w_up, float* y) {
  const int row = warp_in_grid();
  const float gate = dot<WIDTH>(w_gate, row, x), up = dot<WIDTH>(w_up, row, x);
  if (lane() == 0) y[row] = gate / (1 + __expf(-gate)) * up;
}

// A warp computes the two elements of a head that RoPE rotates together. The heads of the query come first, then
// those of the key and the value, which go straight into the cache.
__global__ void LOW_LATENCY project_qkv(const float* x, const bf16* w_query, const bf16* w_key, const bf16* w_value,
                                        const float2* rotation, const int* position, float* query, bf16* keys,
                                        bf16* values) {
  constexpr int half = head / 2;
  const int number = warp_in_grid() / half, j = warp_in_grid() % half;
  const bool is_query = number < HEADS, is_value = number >= HEADS + KV_HEADS;
  const int h = is_query ? number : (number - HEADS) % KV_HEADS;
  const bf16* matrix = is_query ? w_query : is_value ? w_value : w_key;
  const float2 turn = is_value ? float2{1, 0} : rotation[j];
  bf16* cached = (is_value ? values : keys) + (h * CONTEXT + *position) * head;

  const float a = dot<WIDTH>(matrix, h * head + j, x), b = dot<WIDTH>(matrix, h * head + j + half, x);
  if (lane() >= 2) return;
  const float rotated = lane() == 0 ? fmaf(a, turn.x, -b * turn.y) : fmaf(b, turn.x, a * turn.y);
  if (is_query) {
    query[h * head + j + lane() * half] = rotated;
  } else {
    cached[j + lane() * half] = rotated;
  }
}

struct alignas(16) Eight {
  float at[8];
};

__device__ Eight load_eight(const bf16* from) {
  const uint4 pairs = *reinterpret_cast<const uint4*>(from);
  const float2 a = unpack(pairs.x), b = unpack(pairs.y), c = unpack(pairs.z), d = unpack(pairs.w);
  return {{a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y}};
}

// A block of 16 warps for each head of the query. Eight lanes share a cached position, with eight elements each. Each
// warp keeps a running softmax of its positions, relative to its highest score so far; at the end they are joined.
__global__ void __launch_bounds__(512, 1)
    attend(const float* query, const bf16* keys, const bf16* values, const int* position, float* attended) {
  constexpr int warps = 16;
  const int warp = threadIdx.x / 32, part = lane() % 8 * 8, last = *position;
  const int start = blockIdx.x / (HEADS / KV_HEADS) * CONTEXT * head + part;
  const Eight q = *reinterpret_cast<const Eight*>(query + blockIdx.x * head + part);

  float top = -1e30f, total = 0;
  Eight sum{};
  for (int first = 4 * warp; first <= last; first += 4 * warps) {
    const int wanted = first + lane() / 8, at = start + min(wanted, last) * head;
    const Eight key = load_eight(keys + at), value = load_eight(values + at);
    float score = 0;
    for (int j = 0; j < 8; ++j) score = fmaf(q.at[j], key.at[j], score);
    score = sum_of_lanes(score, 1, 8) / 8;  // The square root of the size of a head.

    float new_top = fmaxf(top, score);
    for (int bit = 8; bit < 32; bit *= 2) new_top = fmaxf(new_top, __shfl_xor_sync(~0u, new_top, bit));
    const float fade = __expf(top - new_top), share = wanted <= last ? __expf(score - new_top) : 0;
    top = new_top;
    total = fmaf(total, fade, share);
    for (int j = 0; j < 8; ++j) sum.at[j] = fmaf(sum.at[j], fade, share * value.at[j]);
  }

  __shared__ float tops[warps], totals[warps];
  __shared__ Eight sums[warps][head / 8];
  total = sum_of_lanes(total, 8);
  for (int j = 0; j < 8; ++j) sum.at[j] = sum_of_lanes(sum.at[j], 8);
  if (lane() < 8) sums[warp][lane()] = sum;
  if (lane() == 0) tops[warp] = top, totals[warp] = total;
  __syncthreads();
  if (threadIdx.x >= head) return;

  for (int w = 0; w < warps; ++w) top = fmaxf(top, tops[w]);
  float numerator = 0, denominator = 0;
  for (int w = 0; w < warps; ++w) {
    const float fade = __expf(tops[w] - top);
    numerator = fmaf(fade, sums[w][threadIdx.x / 8].at[threadIdx.x % 8], numerator);
    denominator = fmaf(fade, totals[w], denominator);
  }
  attended[blockIdx.x * head + threadIdx.x] = numerator / denominator;
}
