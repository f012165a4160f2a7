#include "runtime/cuda/memory_kernels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "runtime/cuda/module.hpp"

namespace hotgraph::cuda {
namespace {

constexpr const char* loop_ptx = R"(
.visible .entry {name}(.param .u64 p_to, .param .u64 p_count, {parameters})
{{
  .reg .pred p;
  .reg .u32 block, size;
  .reg .u64 i, step, count, to;
  ld.param.u64 to, [p_to];
  ld.param.u64 count, [p_count];
  mov.u32 size, %ntid.x;
  mov.u32 block, %nctaid.x;
  mul.wide.u32 step, block, size;
  mov.u32 block, %ctaid.x;
  cvt.u64.u32 i, %tid.x;
  mad.wide.u32 i, block, size, i;
next:
  setp.ge.u64 p, i, count;
  @p ret;
  {{{body}  }}
  add.u64 i, i, step;
  bra next;
}}
)";

// In both kernels, `i` counts the aligned chunks of 16 bytes that the destination touches. A whole chunk is
// one store. The chunks at the ends go byte by byte.
constexpr std::uint64_t chunk_bytes = 16;

// Sets `at` and `end` to the part of chunk `chunk` that lies in the `bytes` from `start`.
constexpr const char* find_chunk_ptx = R"(
    and.b64 at, start, -16;
    mad.lo.u64 at, chunk, 16, at;
    add.u64 end, start, bytes;
    add.u64 length, at, 16;
    min.u64 end, end, length;
    max.u64 at, at, start;
    sub.u64 length, end, at;
    setp.ne.u64 p, length, 16;
    @p bra one_byte;
)";

// `pattern` is that of each aligned word. There are `row_chunks` for each row.
constexpr const char* fill_parameters =
    ".param .u64 p_bytes, .param .u64 p_pattern, .param .u64 p_pitch, .param .u64 p_row_chunks";
constexpr const char* fill_ptx = R"(
    .reg .u64 bytes, pitch, row_chunks, row, start, chunk, at, end, length;
    .reg .b32 pattern, value;
    ld.param.u64 bytes, [p_bytes];
    ld.param.u32 pattern, [p_pattern];
    ld.param.u64 pitch, [p_pitch];
    ld.param.u64 row_chunks, [p_row_chunks];
    mov.u64 start, to;
    mov.u64 chunk, i;
    setp.lt.u64 p, i, row_chunks;
    @p bra in_row;
    div.u64 row, i, row_chunks;
    mad.lo.u64 start, row, pitch, to;
    mul.lo.u64 chunk, row, row_chunks;
    sub.u64 chunk, i, chunk;
  in_row:
    {find_chunk}
    st.global.v4.b32 [at], {{pattern, pattern, pattern, pattern}};
    bra done;
  one_byte:
    setp.ge.u64 p, at, end;
    @p bra done;
    cvt.u32.u64 value, at;
    and.b32 value, value, 3;
    shl.b32 value, value, 3;
    shr.u32 value, pattern, value;
    st.global.u8 [at], value;
    add.u64 at, at, 1;
    bra one_byte;
  done:
)";

// A whole chunk is read in the widest pieces that the source's alignment allows.
constexpr const char* copy_parameters = ".param .u64 p_bytes, .param .u64 p_from";
constexpr const char* copy_ptx = R"(
    .reg .u64 bytes, distance, from, low, start, chunk, at, end, length;
    .reg .b32 w<4>, value;
    ld.param.u64 bytes, [p_bytes];
    ld.param.u64 distance, [p_from];
    sub.u64 distance, distance, to;
    mov.u64 start, to;
    mov.u64 chunk, i;
    {find_chunk}
    add.u64 from, at, distance;
    and.b64 low, from, 15;
    setp.ne.u64 p, low, 0;
    @p bra by_words;
    ld.global.v4.b32 {{w0, w1, w2, w3}}, [from];
    bra store;
  by_words:
    and.b64 low, from, 3;
    setp.ne.u64 p, low, 0;
    @p bra by_bytes;
    {load_words}
    bra store;
  by_bytes:
    {load_bytes}
  store:
    st.global.v4.b32 [at], {{w0, w1, w2, w3}};
    bra done;
  one_byte:
    setp.ge.u64 p, at, end;
    @p bra done;
    add.u64 from, at, distance;
    ld.global.u8 value, [from];
    st.global.u8 [at], value;
    add.u64 at, at, 1;
    bra one_byte;
  done:
)";

std::string memory_kernels_ptx() {
  std::string load_words;
  std::string load_bytes;
  for (int word = 0; word < 4; ++word) {
    load_words += fmt::format("ld.global.b32 w{}, [from + {}];\n", word, 4 * word);
    load_bytes += fmt::format("ld.global.u8 w{}, [from + {}];\n", word, 4 * word);
    for (int byte = 1; byte < 4; ++byte) {
      load_bytes += fmt::format("ld.global.u8 value, [from + {1}];\nbfi.b32 w{0}, value, w{0}, {2}, 8;\n",
                                word, 4 * word + byte, 8 * byte);
    }
  }
  const auto find_chunk = fmt::arg("find_chunk", find_chunk_ptx);
  return ".version 6.0\n.target sm_50\n.address_size 64\n" +
         loop_kernel("hotgraph_fill", fill_parameters, fmt::format(fmt::runtime(fill_ptx), find_chunk)) +
         loop_kernel("hotgraph_copy", copy_parameters,
                     fmt::format(fmt::runtime(copy_ptx), find_chunk, fmt::arg("load_words", load_words),
                                 fmt::arg("load_bytes", load_bytes)));
}

std::vector<runtime::ParameterSlot> slots_of_64_bits(std::uint32_t count) {
  std::vector<runtime::ParameterSlot> slots;
  slots.reserve(count);
  for (std::uint32_t at = 0; at < count; ++at) slots.push_back({8 * at, 8});
  return slots;
}

/// The most chunks that so many bytes touch, wherever they start.
std::uint64_t chunks_for(std::uint64_t bytes) { return (bytes + 2 * chunk_bytes - 2) / chunk_bytes; }

void set_launch(const std::shared_ptr<runtime::Kernel>& kernel, unsigned blocks,
                std::initializer_list<std::uint64_t> arguments, runtime::KernelOp& launch) {
  launch.kernel = kernel;
  launch.grid = {blocks};
  launch.block = {loop_block_threads};
  launch.arguments.resize(arguments.size() * sizeof(std::uint64_t));
  std::memcpy(launch.arguments.data(), arguments.begin(), launch.arguments.size());
}

}  // namespace

std::string loop_kernel(std::string_view name, std::string_view parameters, std::string_view body) {
  return fmt::format(loop_ptx, fmt::arg("name", name), fmt::arg("parameters", parameters),
                     fmt::arg("body", body));
}

unsigned loop_blocks(std::uint64_t count) {
  constexpr std::uint64_t most_blocks = 1U << 16U;
  return static_cast<unsigned>(std::min(count / loop_block_threads + 1, most_blocks));
}

MemoryKernels::MemoryKernels(const std::shared_ptr<Context>& context) {
  const auto module =
      load_module(context, {runtime::Image::Format::ptx, "the fill and copy kernels", memory_kernels_ptx()});
  fill_ = module->find_kernel("hotgraph_fill", slots_of_64_bits(6));
  copy_ = module->find_kernel("hotgraph_copy", slots_of_64_bits(4));
}

void MemoryKernels::fill(const CUDA_MEMSET_NODE_PARAMS& fill, runtime::KernelOp& launch) const {
  const std::uint32_t element_mask = ~0U >> (32 - 8 * fill.elementSize);
  const std::uint32_t pattern = (fill.value & element_mask) * (~0U / element_mask);
  const std::uint64_t bytes = fill.width * fill.elementSize;
  const std::uint64_t chunks = chunks_for(bytes) * fill.height;
  set_launch(fill_, loop_blocks(chunks), {fill.dst, chunks, bytes, pattern, fill.pitch, chunks_for(bytes)},
             launch);
}

void MemoryKernels::copy(const runtime::CopyOp& copy, runtime::KernelOp& launch) const {
  // These keep the bus to the host busy, and leave the other multiprocessors to other nodes.
  constexpr unsigned blocks_for_pinned = 64;
  const std::uint64_t chunks = chunks_for(copy.to.bytes);
  const bool is_pinned = copy.from_kind == MemoryKind::pinned || copy.to_kind == MemoryKind::pinned;
  set_launch(copy_, is_pinned ? std::min(loop_blocks(chunks), blocks_for_pinned) : loop_blocks(chunks),
             {device_pointer(copy.to.address()), chunks, copy.to.bytes, device_pointer(copy.from.address())},
             launch);
}

}  // namespace hotgraph::cuda
