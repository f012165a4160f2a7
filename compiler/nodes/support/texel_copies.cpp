#include "compiler/nodes/support/texel_copies.hpp"

#include <algorithm>
#include <bit>

#include "compiler/ir/binding.hpp"

namespace hotgraph::nodes {
namespace {

/// As the kernels' `Job`. A texel is gathered from `words` of up to 8 bytes.
struct TexelJob {
  std::uint64_t buffer{};
  std::uint64_t storage{};   ///< A surface object, or the address of linear memory.
  std::uint64_t original{};  ///< A surface object, or 0.
  std::array<std::int64_t, 3> strides{};
  std::int64_t word_stride{};
  std::array<std::uint32_t, 3> extents{};
  std::uint32_t geometry{};
  std::uint32_t words{};
  std::uint32_t word_bytes{};
  std::uint32_t texel_bytes{};
  std::uint32_t count{};
};

using TexelJobs = std::array<TexelJob, texel_copies_per_op>;

constexpr std::string_view texel_prelude = R"(
typedef unsigned long long Bits;
struct Job {
  char* buffer;
  Bits storage, original;
  long long strides[3], word_stride;
  unsigned extents[3], geometry, words, word_bytes, texel_bytes, count;
};
struct Jobs { Job of_row[8]; };
enum { flat, line, plane, volume, layered_line, layered_plane };
union Texel { Bits half[2]; unsigned char b1; unsigned short b2; unsigned b4; uint2 b8; uint4 b16; };

template <class Step>
__device__ __forceinline__ void for_each_texel(const Job& job, Step step) {
  for (unsigned k = blockIdx.x * blockDim.x + threadIdx.x; k < job.count; k += gridDim.x * blockDim.x) {
    const unsigned row = k / job.extents[0], x = k - row * job.extents[0];
    const unsigned z = row / job.extents[1], y = row - z * job.extents[1];
    step(job.buffer + x * job.strides[0] + y * job.strides[1] + z * job.strides[2], int3{int(x), int(y), int(z)});
  }
}
)";

constexpr std::string_view texels_from_buffer_source = R"(
template <class T>
__device__ __forceinline__ void put(const Job& job, Bits storage, int3 at, T texel) {
  const int x = at.x * sizeof(T);
  if (job.geometry == plane) surf2Dwrite(texel, storage, x, at.y);
  else if (job.geometry == volume) surf3Dwrite(texel, storage, x, at.y, at.z);
  else if (job.geometry == flat) reinterpret_cast<T*>(storage)[at.x] = texel;
  else if (job.geometry == line) surf1Dwrite(texel, storage, x);
  else if (job.geometry == layered_line) surf1DLayeredwrite(texel, storage, x, at.y);
  else surf2DLayeredwrite(texel, storage, x, at.y, at.z);
}

extern "C" __global__ void hotgraph_texels_from_buffer(const __grid_constant__ Jobs jobs) {
  const Job job = jobs.of_row[blockIdx.y];
  for_each_texel(job, [&](const char* from, int3 at) {
    Bits low = 0, high = 0;
#pragma unroll 1
    for (unsigned bit = 0; bit < 8 * job.word_bytes * job.words; bit += 8 * job.word_bytes, from += job.word_stride) {
      const Bits word = job.word_bytes == 4   ? *reinterpret_cast<const unsigned*>(from)
                        : job.word_bytes == 8 ? *reinterpret_cast<const Bits*>(from)
                        : job.word_bytes == 2 ? *reinterpret_cast<const unsigned short*>(from)
                                              : *reinterpret_cast<const unsigned char*>(from);
      if (bit < 64) low |= word << bit;
      else high |= word << (bit - 64);
    }
    const Texel texel{{low, high}};
#pragma unroll 1
    for (int k = 0; k < (job.original == 0 ? 1 : 2); ++k) {
      const Bits storage = k == 0 ? job.storage : job.original;
      if (job.texel_bytes == 4) put(job, storage, at, texel.b4);
      else if (job.texel_bytes == 16) put(job, storage, at, texel.b16);
      else if (job.texel_bytes == 8) put(job, storage, at, texel.b8);
      else if (job.texel_bytes == 2) put(job, storage, at, texel.b2);
      else put(job, storage, at, texel.b1);
    }
  });
}
)";

constexpr std::string_view texels_to_buffer_source = R"(
template <class T>
__device__ __forceinline__ T get(const Job& job, Bits storage, int3 at) {
  const int x = at.x * sizeof(T);
  if (job.geometry == plane) return surf2Dread<T>(storage, x, at.y);
  if (job.geometry == volume) return surf3Dread<T>(storage, x, at.y, at.z);
  if (job.geometry == line) return surf1Dread<T>(storage, x);
  if (job.geometry == layered_line) return surf1DLayeredread<T>(storage, x, at.y);
  return surf2DLayeredread<T>(storage, x, at.y, at.z);
}

__device__ __forceinline__ ulonglong2 get_texel(const Job& job, Bits storage, int3 at) {
  Texel texel{};
  if (job.texel_bytes == 4) texel.half[0] = get<unsigned>(job, storage, at);
  else if (job.texel_bytes == 16) texel.b16 = get<uint4>(job, storage, at);
  else if (job.texel_bytes == 8) texel.b8 = get<uint2>(job, storage, at);
  else if (job.texel_bytes == 2) texel.half[0] = get<unsigned short>(job, storage, at);
  else texel.half[0] = get<unsigned char>(job, storage, at);
  return {texel.half[0], texel.half[1]};
}

extern "C" __global__ void hotgraph_texels_to_buffer(const __grid_constant__ Jobs jobs) {
  const Job job = jobs.of_row[blockIdx.y];
  for_each_texel(job, [&](char* to, int3 at) {
    const ulonglong2 now = get_texel(job, job.storage, at);
    const ulonglong2 before = job.original == 0 ? ulonglong2{~now.x, ~now.y} : get_texel(job, job.original, at);
#pragma unroll 1
    for (unsigned bit = 0; bit < 8 * job.word_bytes * job.words; bit += 8 * job.word_bytes, to += job.word_stride) {
      const Bits word = bit < 64 ? now.x >> bit : now.y >> (bit - 64);
      const Bits old_word = bit < 64 ? before.x >> bit : before.y >> (bit - 64);
      if ((word ^ old_word) << (64 - 8 * job.word_bytes) == 0) continue;
      if (job.word_bytes == 4) *reinterpret_cast<unsigned*>(to) = word;
      else if (job.word_bytes == 8) *reinterpret_cast<Bits*>(to) = word;
      else if (job.word_bytes == 2) *reinterpret_cast<unsigned short*>(to) = word;
      else *reinterpret_cast<unsigned char*>(to) = word;
    }
  });
}
)";

TexelJob texel_job(const TexelCopy& copy) {
  const TexelPlaces& places = copy.places;
  const runtime::Descriptor& descriptor = *copy.descriptor;
  const auto& texture = std::get<runtime::TextureRequest>(descriptor.request.what);
  TexelJob job{.buffer = reinterpret_cast<std::uintptr_t>(places.span.address()),
               .storage = descriptor.linear.memory
                              ? reinterpret_cast<std::uintptr_t>(descriptor.linear.address())
                              : descriptor.surface,
               .original = copy.original ? copy.original->surface : 0,
               .strides = places.strides,
               .word_stride = places.element_stride,
               .extents = texture.extents,
               .geometry = static_cast<std::uint32_t>(texture.needs_array() ? texture.geometry
                                                                            : runtime::TextureGeometry::flat),
               .words = places.elements,
               .word_bytes = places.element_bytes,
               .texel_bytes = static_cast<std::uint32_t>(texture.texel_bytes()),
               .count = texture.extents[0] * texture.extents[1] * texture.extents[2]};
  if (places.element_stride != places.element_bytes ||
      (copy.original && places.element_bytes <= sizeof(std::uint64_t)))
    return job;
  // Elements that lie end to end move in the widest words that the addresses allow.
  const std::uint32_t bytes = places.elements * places.element_bytes;
  std::uint64_t multiples = job.buffer | bytes | sizeof(std::uint64_t);
  for (const std::int64_t stride : places.strides) multiples |= static_cast<std::uint64_t>(stride);
  job.word_stride = job.word_bytes = 1U << std::countr_zero(multiples);
  job.words = bytes / job.word_bytes;
  return job;
}

}  // namespace

ir::Kernel texel_copy_kernel(TexelDirection direction) {
  const bool is_from_buffer = direction == TexelDirection::from_buffer;
  return {.symbol = is_from_buffer ? "hotgraph_texels_from_buffer" : "hotgraph_texels_to_buffer",
          .parameters = {{0, sizeof(TexelJobs)}},
          .source = std::string{is_from_buffer ? texels_from_buffer_source : texels_to_buffer_source},
          .prelude = texel_prelude};
}

void launch_texel_copies(const std::shared_ptr<runtime::Kernel>& kernel, TexelDirection direction,
                         std::span<const TexelCopy> copies, runtime::Op& op) {
  constexpr std::uint32_t threads = 256;
  constexpr std::uint32_t most_blocks = 4096;
  runtime::KernelOp& launch = ir::blank_kernel_op(op);
  launch.kernel = kernel;
  if (copies.empty()) return;
  op.enabled = true;
  launch.block.x = threads;
  launch.grid.y = static_cast<std::uint32_t>(copies.size());
  launch.arguments.resize(sizeof(TexelJobs));
  for (std::size_t row = 0; row < copies.size(); ++row) {
    const TexelCopy& copy = copies[row];
    const TexelJob job = texel_job(copy);
    ir::store_at(launch.arguments, row * sizeof job, job);
    launch.grid.x = std::clamp((job.count + threads - 1) / threads, launch.grid.x, most_blocks);
    launch.accesses.push_back({copy.places.span, direction == TexelDirection::to_buffer});
    if (copy.descriptor->linear.memory) launch.accesses.push_back({copy.descriptor->linear, true});
    launch.descriptors.push_back(copy.descriptor);
    if (copy.original) launch.descriptors.push_back(copy.original);
  }
}

}  // namespace hotgraph::nodes
