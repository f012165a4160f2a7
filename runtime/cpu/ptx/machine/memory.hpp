#pragma once

#include <array>
#include <cstdint>

#include "runtime/cpu/ptx/machine/warp.hpp"

// The only way from a kernel's address to host memory. Whatever the kernel may not do throws `Fault`.

namespace hotgraph::ptx {

struct alignas(4) Access {
  Space space{};
  std::uint8_t bytes{};  ///< A power of two, which the address must be a multiple of.
  bool writes{};
};

struct Pointers {
  alignas(CacheLine) std::array<std::uintptr_t, warp_size> hosts;

  std::byte* operator[](unsigned lane) const { return reinterpret_cast<std::byte*>(hosts[lane]); }
};

/// For each of `lanes`, the host memory at `base` plus `offset`. A `Fault` names the first lane whose access
/// is invalid.
void resolve(Warp& warp, Slot base, bool narrow_base, std::uint64_t offset, Access access, Mask lanes,
             Pointers& pointers);

/// The same for an instruction's own address, space and offset.
inline void resolve(Warp& warp, const Instruction& instruction, unsigned bytes, bool writes, Mask lanes,
                    Pointers& pointers) {
  resolve(warp, instruction.slots[instruction.written], instruction.modes.narrow_address,
          instruction.immediate, {instruction.modes.space, static_cast<std::uint8_t>(bytes), writes}, lanes,
          pointers);
}

[[nodiscard]] std::byte* resolve(Warp& warp, unsigned lane, std::uint64_t address, Access access);

/// The space that a generic address points into; constant memory counts as global.
[[nodiscard]] Space space_of(std::uint64_t generic);
[[nodiscard]] bool is_constant(const Warp& warp, std::uint64_t generic);

// Blocks may race, as on a GPU. Relaxed atomics make that defined, and cost nothing.
template <class T>
[[nodiscard]] inline T load_from(const std::byte* host) {
  return __atomic_load_n(reinterpret_cast<const T*>(host), __ATOMIC_RELAXED);
}
template <class T>
inline void store_to(std::byte* host, T value) {
  __atomic_store_n(reinterpret_cast<T*>(host), value, __ATOMIC_RELAXED);
}

}  // namespace hotgraph::ptx
