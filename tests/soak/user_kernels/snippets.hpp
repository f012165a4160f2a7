#pragma once

#include <array>
#include <string_view>

// The pieces of CUDA C++ that kernels are made of.

namespace hotgraph::user_kernels::snippets {

inline constexpr std::string_view prelude = R"(#pragma nv_diag_suppress declared_but_not_referenced
__constant__ float table[4] = {0.1f, -0.2f, 0.3f, 0.9f};
struct Weights { char tag; float at[3]; };
__device__ inline float wrap(float v) { return v - truncf(v); }
__device__ inline unsigned low_bits(float v) { return __float_as_uint(v) & 0xffff; }
__device__ inline float load(float v) { return v; }
__device__ inline float load(float2 v) { return (v.x + v.y) * 0.5f; }
__device__ inline float load(float4 v) { return (v.x + v.y + v.z + v.w) * 0.25f; }
__device__ inline float load(char v) { return v / 256.f; }
__device__ inline void store(float* p, size_t e, float v) { p[e] = v; }
__device__ inline void store(float2* p, size_t e, float v) { p[e] = {v, 0.3f - v / 2}; }
__device__ inline void store(float4* p, size_t e, float v) { p[e] = {v, 0.3f - v / 2, -v, v * v}; }
// It leaves the upper half of each float as it is.
__device__ inline void store(char* p, size_t e, float v) { p[e] ^= e & 2 ? 0 : low_bits(v); }
__device__ __noinline__ float called(float v, float by) { return wrap(v * 3.1f + by); }
__device__ __noinline__ float by_thread(float v) {
  return wrap(v + threadIdx.x * 0.013f + threadIdx.y * 0.17f + blockIdx.x * 0.31f + blockDim.x * 0.007f);
}
__device__ __noinline__ float by_thread_deeper(float v) { return by_thread(v) * 0.9f; }
__device__ __noinline__ void called_barrier() { __syncthreads(); }
)";

/// Statements that change `v`. They may use the loaded values `y` and `z`, and the index `i`.
/// These need few registers, and leave the assembler chances to fuse a `mul` with an `add`.
inline constexpr auto arithmetic = std::to_array<std::string_view>({
    "v = v * y;",
    "v = v * a;",
    "v = (v + y) * 0.5f;",
    "v = (v - z) * 0.5f;",
    "v = (y - v + b) * 0.33f;",
    "v = wrap(a - v * y);",
    "v = wrap(v * 2.9f - y);",
    "v = wrap(v + a * b);",
    "v = wrap(y - v - a * b);",
    "v = wrap(v * a + y * b + 0.6f);",
    "v = wrap(v * y - z * a - b);",
    "{ float p = v * y; v = wrap(p + a) * 0.7f + (p - z) * 0.15f; }",
    "{ float p = a * b; v = wrap((v - p) * 3 + (p - y)); }",
    "v = wrap(__fmul_rn(v, 3.3f) + y);",
    "v = wrap(float(a - double(v) * y));",
    "v = v > y ? wrap(v * 5 + a) : y * b;",
    "v = wrap(v + y + (i & 63) * 0.021f);",
});

/// Each brings something into the PTX that a rewriter has to carry over.
inline constexpr auto features = std::to_array<std::string_view>({
    "v = sinf(v * 5 + y);",
    "v = sinf(v * 3e5f + a);",
    "v = powf(fabsf(v) * 0.8f + 0.1f, a);",
    "v = wrap(v / (2.5f + y) + sqrtf(fabsf(z)) + __expf(v));",
    "v = wrap(v * 1e-39f * 1e30f * 3e9f + y);",
    "v = called(v, a);",
    "v = wrap(v + y + wrap(total[0]));",
    "v = wrap(v + y + turn[0] * 0.37f);",
    "{ float kept[9]; for (int k = 0; k < 9; ++k) kept[k] = v * k + a; kept[i % 9] = y; "
    "v = wrap(kept[low_bits(v) % 9]); }",
    "for (int k = 0; k < stride + (i & 1); ++k) v = wrap(v * 1.7f + b);",
    "switch (low_bits(v) % 7) { case 0: v = -v; break; case 1: v *= a; break; case 2: v = y; break; "
    "case 3: v = called(v, b); break; case 4: v = wrap(v + z); break; case 5: v = b - v * v; }",
    R"(asm("{ .reg .f32 t; mul.f32 t, %0, %1; cvt.f32.f32 t, t; sub.f32 %0, t, %0; }" : "+f"(v) : "f"(a));)",
    "{ volatile float p = v * a; v = wrap(p + y); }",
    R"(asm("{ .reg .pred p; .reg .f32 t; setp.gt.f32 p, %0, 0f00000000; @p bra done; )"
    R"(mul.f32 t, %0, %0; sub.f32 %0, %1, t; done: }" : "+f"(v) : "f"(a));)",
});

/// Each refers to something outside the kernel's own code, which a merge has to carry over or refuse.
inline constexpr auto outside = std::to_array<std::string_view>({
    "v = wrap(v + y + table[i & 3]);",
    "v = wrap(v * 3 + table[1]);",
    "v = wrap(v + y * weights.at[i % 3] + weights.tag * 0.1f);",
    R"(if (n > 1000000000) printf("%d\n", int(i));)",
    "v = wrap(v + y); __threadfence();",
});

/// Their result depends on which thread computes it.
inline constexpr auto by_place = std::to_array<std::string_view>({
    "v = by_thread(v);",
    "v = by_thread_deeper(v);",
    "v = wrap(v + y + threadIdx.x * 0.011f + blockIdx.x * 0.23f + gridDim.x * 0.07f);",
    "v = wrap(v + blockDim.x * 0.003f + blockDim.y * 0.19f + gridDim.y * 0.3f + threadIdx.z * 0.4f);",
    R"({ unsigned id; asm("mov.u32 %0, %%laneid;" : "=r"(id)); v = wrap(v + id * 0.03f); })",
});

/// They may need more registers than a large block has.
inline constexpr auto heavy = std::to_array<std::string_view>({
    "v = float(pow(fabs(v) * 0.8 + 0.1, double(a)) * cos(y * 1e6));",
    "{ float held[48]; for (int k = 0; k < 48; ++k) held[k] = v * k; "
    "_Pragma(\"unroll 1\") for (int r = 0; r < stride; ++r) _Pragma(\"unroll\") "
    "for (int k = 0; k < 48; ++k) held[k] = wrap(held[k] + held[(k + 7) % 48] * a); v = held[5]; }",
});

/// For a module with `__device__ float state[256]`.
inline constexpr std::string_view stateful = "if (i < 256) state[i] = v = wrap(v + state[i] + a);";

/// Statements in which the first `live` threads of a block, numbered `t`, exchange their `v`. None ends with
/// a barrier, so a merge has to add one before shared memory is used again.
inline constexpr auto in_block = std::to_array<std::string_view>({
    "{ __shared__ float tile[1024]; tile[t] = v; __syncthreads(); v = tile[live - 1 - t]; }",
    "{ extern __shared__ float dynamic[]; dynamic[t] = v; __syncthreads(); v = dynamic[(t + 33) % live]; }",
    "{ extern __shared__ float dynamic[]; __shared__ float head; if (t == 0) head = v; dynamic[t] = v; "
    R"(unsigned bytes; asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes)); )"
    "__syncthreads(); v = wrap(dynamic[live - 1 - t] + head + bytes * 0.001f); }",
    "{ __shared__ char signs[1025]; __shared__ double wide[1024]; signs[t] = v > 0; wide[t] = v; "
    "__syncthreads(); v = wrap(float(wide[t / 2]) + signs[live - 1 - t] * 0.4f); }",
    "{ __shared__ float sums[1024]; sums[t] = v; for (int s = 512; s > 0; s /= 2) { __syncthreads(); "
    "if (t < s && t + s < live) sums[t] += sums[t + s]; } __syncthreads(); v = wrap(v + sums[0]); }",
    "{ __shared__ unsigned sum; if (t == 0) sum = 0; __syncthreads(); atomicAdd(&sum, low_bits(v)); "
    "__syncthreads(); v = wrap(v + sum % 997 * 0.001f); }",
    "{ __shared__ float late[1024]; late[t] = v; called_barrier(); v = late[live - 1 - t]; }",
    "{ __shared__ float named[1024]; named[t] = v; if (live == size && size % 32 == 0) "
    R"(asm volatile("bar.sync 1, %0;" :: "r"(size) : "memory"); )"
    "else __syncthreads(); v = named[live - 1 - t]; }",
    "v = wrap(v + __syncthreads_count(v > 0.2f) * 0.017f + __syncthreads_or(v > 0.99f) * 0.3f);",
    "for (int k = 0; k < 4 && __syncthreads_or(v > 0.9f); ++k) v = wrap(v * 1.3f + 0.1f);",
    "{ __shared__ float vote, kept[1024]; if (t == 0) vote = v; __syncthreads(); "
    "if (vote > 0) { kept[t] = v; __syncthreads(); v = kept[live - 1 - t]; } }",
    "v = (v + load(to[i - t + live - 1 - t])) * 0.5f; __syncthreads();",
});

/// The same for the first `lanes` lanes of a warp, which `mask` includes.
inline constexpr auto in_warp = std::to_array<std::string_view>({
    "v = __shfl_sync(mask, v, (t % 32 + 1) % lanes);",
    "if (t < 32) v = __shfl_sync(mask, v, lanes - 1 - t);",
    "if (t / 32 == 1) v = __shfl_sync(mask, v, 0);",
    "if (t < 16) v = __shfl_sync(mask & 0xffff, v, 0);",
    "for (int s = 16; s > 0; s /= 2) { float u = __shfl_down_sync(mask, v, s); "
    "if (t % 32 + s < lanes) v = wrap(v + u); }",
    "v = wrap(v + __popc(__ballot_sync(mask, v > 0.2f)) * 0.03f + __all_sync(mask, v > -0.9f) * 0.3f);",
    "v = wrap(v + __popc(__match_any_sync(mask, low_bits(v) & 3)) * 0.03f);",
    "{ __shared__ float row[1024]; row[t] = v; __syncwarp(mask); v = row[t / 32 * 32 + lanes - 1 - t % 32]; "
    "}",
    "\n#if __CUDA_ARCH__ >= 800\nv = wrap(v + __reduce_add_sync(mask, low_bits(v)) % 997 * 0.001f);\n#endif",
});

}  // namespace hotgraph::user_kernels::snippets
