// For textures_test.cpp. Each thread takes four random words from `in`, and gives four.
using Handle = unsigned long long;

// A coordinate for an axis of that extent: mostly in and around the texture, often close to a step of the filter's
// weights, and now and then far off or not a number.
__device__ float coordinate(unsigned word, int extent, bool is_normalized) {
  if (word % 16 == 0) return __uint_as_float(word << 4 | (word & 16 ? 0x7F800000 : 0));
  if (word % 64 == 1) return __uint_as_float((word & 0x80000000) | 0x7F800000);
  float at = __fmaf_rn(word >> 8, 0x1p-23f * extent, -0.5f * extent);
  if (word & 32) at = __fmaf_rn(rintf(512 * at), 0x1p-9f, (int(word >> 6 & 3) - 1) * 0x1p-18f);
  return is_normalized ? __fdiv_rn(at, extent) : at;
}

__device__ int index(unsigned word, int extent) { return int(word % (extent + 4)) - 2; }

__device__ uint4 bits(uint4 v) { return v; }
__device__ uint4 bits(float4 v) { return {__float_as_uint(v.x), __float_as_uint(v.y), __float_as_uint(v.z), __float_as_uint(v.w)}; }

#define FETCH(name, expression)                                                                                    \
  template <class T>                                                                                               \
  __global__ void name(Handle t, int3 size, bool is_normalized, const uint4* in, uint4* out) {                     \
    const uint4 words = in[threadIdx.x];                                                                           \
    const float x = coordinate(words.x, size.x, is_normalized), y = coordinate(words.y, size.y, is_normalized),    \
                z = coordinate(words.z, size.z, is_normalized);                                                    \
    out[threadIdx.x] = bits(expression);                                                                           \
  }

template <class T>
__device__ uint4 whole_coordinates(Handle t, int x, int y) {
  uint4 v;
  asm("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(t), "r"(x), "r"(y));
  return v;
}

FETCH(flat, tex1Dfetch<T>(t, index(words.x, size.x)))
FETCH(line, tex1D<T>(t, x))
FETCH(plane, tex2D<T>(t, x, y))
FETCH(volume, tex3D<T>(t, x, y, z))
FETCH(lines, tex1DLayered<T>(t, x, index(words.y, size.y)))
FETCH(planes, tex2DLayered<T>(t, x, y, index(words.z, size.z)))
FETCH(gather, words.w & 1 ? tex2Dgather<T>(t, x, y, 0) : tex2Dgather<T>(t, x, y, 1))
FETCH(level, words.w & 1 ? tex2DLod<T>(t, x, y, words.w % 3) : tex2DGrad<T>(t, x, y, {1, 2}, {0.5f, 0}))
FETCH(whole, whole_coordinates<T>(t, index(words.x, size.x), index(words.y, size.y)))

__global__ void texture_size(Handle t, uint4* out) {
  asm("txq.width.b32 %0, [%3]; txq.height.b32 %1, [%3]; txq.depth.b32 %2, [%3];" : "=r"(out->x), "=r"(out->y), "=r"(out->z) : "l"(t));
}

__global__ void surface_size(Handle s, uint4* out) {
  asm("suq.width.b32 %0, [%3]; suq.height.b32 %1, [%3]; suq.depth.b32 %2, [%3];" : "=r"(out->x), "=r"(out->y), "=r"(out->z) : "l"(s));
}

// One thread stores at random places, and then each loads from another. `size.x` counts bytes.
#define SURFACE(name, function, ...)                                                         \
  template <class T, int Mode>                                                               \
  __global__ void name(Handle from, Handle to, int3 size, const uint4* in, uint4* out) {     \
    const auto mode = static_cast<cudaSurfaceBoundaryMode>(Mode);                            \
    for (unsigned k = threadIdx.x; k < (threadIdx.x == 0 ? 16 : threadIdx.x + 1); ++k) {     \
      const uint4 words = in[k];                                                             \
      const int x = index(words.x, size.x / sizeof(T)) * int(sizeof(T));                     \
      const int y = index(words.y, size.y), z = index(words.z, size.z);                      \
      if (threadIdx.x == 0) function##write(*reinterpret_cast<const T*>(in + k), to, __VA_ARGS__, mode); \
      else *reinterpret_cast<T*>(out + k) = function##read<T>(from, __VA_ARGS__, mode);      \
    }                                                                                        \
  }

SURFACE(surface_line, surf1D, x)
SURFACE(surface_plane, surf2D, x, y)
SURFACE(surface_volume, surf3D, x, y, z)
SURFACE(surface_lines, surf1DLayered, x, y)
SURFACE(surface_planes, surf2DLayered, x, y, z)
