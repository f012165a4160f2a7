#include <fmt/core.h>

#include <cstring>

#include "tests/fake_driver/driver/state.hpp"

namespace hotgraph::fake {
namespace {

using cuda::device_pointer;

constexpr std::size_t allocation_alignment = 256;

Memory& find_range(CUdeviceptr address, std::size_t bytes) {
  Memory* memory = memory_at(address);
  if (memory == nullptr || address + bytes > device_pointer(memory->data.get()) + memory->bytes) {
    violate("memory that is not allocated");
  }
  return *memory;
}

CUresult hand_out_address(CUdeviceptr* address, const Memory& memory) {
  *address = device_pointer(memory.data.get());
  return CUDA_SUCCESS;
}

CUresult free_at(CUdeviceptr address, bool pinned) {
  Memory& memory = find_range(address, 1);
  if (address != device_pointer(memory.data.get()) || pinned != (memory.memory_kind == MemoryKind::pinned)) {
    violate("an address that this call cannot free");
  }
  return release(memory);
}

CUresult fill(CUdeviceptr to, unsigned value, unsigned element, std::size_t count, CUstream stream) {
  require(to % element == 0);
  const unsigned pattern = value * (~0U / (~0U >> (32 - 8 * element)));
  return submit(stream, {fill_operation(to, count * element, pattern)});
}

}  // namespace

Memory* memory_at(CUdeviceptr address) {
  const auto after = state().allocations.upper_bound(reinterpret_cast<const std::byte*>(address));
  if (after == state().allocations.begin()) return nullptr;
  Memory* memory = std::prev(after)->second;
  return address < device_pointer(memory->data.get()) + memory->bytes ? memory : nullptr;
}

Memory& allocate(const char* kind, MemoryKind memory_kind, std::size_t bytes) {
  require(bytes > 0);
  require(bytes <= state().options.memory_bytes - state().allocated_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  auto& memory = create<Memory>(kind);
  memory.data.reset(static_cast<std::byte*>(
      std::aligned_alloc(allocation_alignment, (bytes / allocation_alignment + 1) * allocation_alignment)));
  memory.bytes = bytes;
  memory.memory_kind = memory_kind;
  state().allocated_bytes += bytes;
  state().allocations[memory.data.get()] = &memory;
  return memory;
}

CUresult release(Memory& memory) {
  destroy(memory);
  state().allocated_bytes -= memory.bytes;
  state().allocations.erase(memory.data.get());
  memory.data.reset();
  return CUDA_SUCCESS;
}

Operation copy_operation(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  require(bytes > 0);
  Operation copy{.description = fmt::format("copy {}", bytes), .fixed = "copy", .run = [=] {
                   std::memmove(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
                 }};
  for (const CUdeviceptr address : {from, to}) {
    if (memory_at(address) == nullptr) continue;  // The caller's own.
    Memory& memory = find_range(address, bytes);
    copy.uses.push_back(&memory);
    copy.fixed += memory.pooled ? "pooled" : to_string(memory.memory_kind);
  }
  return copy;
}

Operation fill_operation(CUdeviceptr to, std::size_t bytes, std::uint32_t pattern) {
  require(bytes > 0);
  const auto run = [=] {
    for (CUdeviceptr at = to; at < to + bytes; ++at)
      *reinterpret_cast<std::uint8_t*>(at) = static_cast<std::uint8_t>(pattern >> (at % 4 * 8));
  };
  return {fmt::format("fill {} with {}", bytes, pattern), "fill", {&find_range(to, bytes)}, run};
}

CUresult api::cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return hand_out_address(address, allocate("device memory", MemoryKind::device, bytes));
}

CUresult api::cuMemAllocManaged(CUdeviceptr* address, std::size_t bytes, unsigned) {
  return hand_out_address(address, allocate("managed memory", MemoryKind::managed, bytes));
}

CUresult api::cuMemHostAlloc(void** address, std::size_t bytes, unsigned) {
  *address = allocate("pinned memory", MemoryKind::pinned, bytes).data.get();
  return CUDA_SUCCESS;
}

CUresult api::cuMemFree(CUdeviceptr address) { return free_at(address, false); }

CUresult api::cuMemFreeHost(void* address) { return free_at(device_pointer(address), true); }

CUresult api::cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                     CUdeviceptr address) {
  const Memory* memory = memory_at(address);
  for (unsigned at = 0; memory != nullptr && at < count; ++at) {
    const auto put = [&](CUpointer_attribute attribute, auto value) {
      if (attributes[at] == attribute) std::memcpy(values[at], &value, sizeof value);
    };
    put(CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        memory->memory_kind == MemoryKind::pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    put(CU_POINTER_ATTRIBUTE_IS_MANAGED, memory->memory_kind == MemoryKind::managed);
    put(CU_POINTER_ATTRIBUTE_CONTEXT, memory->pooled ? 0 : device_pointer(memory->context));
    put(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 0);
    put(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address);
    put(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, device_pointer(memory->data.get()));
    put(CU_POINTER_ATTRIBUTE_RANGE_SIZE, memory->bytes);
  }
  return CUDA_SUCCESS;
}

CUresult api::cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  const Operation copy = copy_operation(to, from, bytes);
  submit(stream, {copy});
  const bool pageable = copy.uses.size() < 2;
  return pageable ? api::cuStreamSynchronize(stream) : CUDA_SUCCESS;
}

CUresult api::cuMemPrefetchAsync(CUdeviceptr address, std::size_t, CUdevice, CUstream) {
  const Memory* memory = memory_at(address);
  return memory != nullptr && memory->memory_kind == MemoryKind::managed ? CUDA_SUCCESS
                                                                         : CUDA_ERROR_INVALID_VALUE;
}

CUresult api::cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t count, CUstream stream) {
  return fill(to, value, 1, count, stream);
}

CUresult api::cuMemsetD16Async(CUdeviceptr to, unsigned short value, std::size_t count, CUstream stream) {
  return fill(to, value, 2, count, stream);
}

CUresult api::cuMemsetD32Async(CUdeviceptr to, unsigned value, std::size_t count, CUstream stream) {
  return fill(to, value, 4, count, stream);
}

}  // namespace hotgraph::fake
