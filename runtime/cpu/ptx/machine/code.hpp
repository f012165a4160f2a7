#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/ptx/unit.hpp"
#include "runtime/support/half.hpp"

// PTX after translation. Each instruction runs for a whole warp at once. A register is a row with one value
// for each lane: of 64 bits, or of 32 bits for every narrower type, whose readers ignore the upper bits.
// A predicate is one `Mask`.

namespace hotgraph::ptx {

inline constexpr unsigned warp_size = 32;

/// One bit for each lane.
using Mask = std::uint32_t;
inline constexpr Mask all_lanes = ~Mask{0};

[[nodiscard]] constexpr unsigned first_lane(Mask lanes) { return std::countr_zero(lanes); }
[[nodiscard]] constexpr Mask lane_bit(unsigned lane) { return Mask{1} << lane; }

template <class Visit>
inline void for_each_lane(Mask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(first_lane(lanes));
}

/// Storage for rows, aligned for vector loads.
struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes;
};
using Storage = std::vector<CacheLine>;

[[nodiscard]] constexpr std::size_t lines_for(std::size_t bytes) {
  return align_up(bytes, sizeof(CacheLine)) / sizeof(CacheLine);
}
[[nodiscard]] inline std::byte* data_of(Storage& storage) {
  return reinterpret_cast<std::byte*>(storage.data());
}

/// The bytes of one row.
enum class Width : std::uint16_t { predicate = 4, narrow = 4 * warp_size, wide = 8 * warp_size };

[[nodiscard]] inline Width width_of(Type type) {
  if (type == Type::pred) return Width::predicate;
  return bytes_of(type) > 4 ? Width::wide : Width::narrow;
}

/// Where a row lies. Until registers are allocated, a register's `offset` is its number.
struct Slot {
  std::uint32_t offset : 30;
  std::uint32_t constant : 1;
  std::uint32_t negated : 1;
};

/// The modifiers that a handler reads at run time.
struct Modes {
  Type type{};
  Space space{};
  Rounding rounding{};
  std::uint8_t variant{};  ///< Its meaning depends on the handler.
  bool narrow_address{};
  bool flush{};
  bool saturate{};
  bool relu{};
  bool finite{};  ///< `.satfinite`
};

class Warp;
struct Instruction;
using Handler = void (*)(Warp& warp, const Instruction& instruction, Mask lanes);

enum class Flow : std::uint8_t { next, branch, table, leave };

struct Instruction {
  Handler run{};
  Handler then{};  ///< For a handler that wraps another, or finishes once other threads have arrived.
  Slot guard{};
  std::array<Slot, 6> slots{};  ///< Those written, then those read.
  /// Of the diverged lanes of a warp, those at the lowest rank run first.
  std::uint32_t rank{};
  std::uint64_t immediate{};  ///< An offset, or the index of a branch target, jump table or call.
  Modes modes{};
  std::uint8_t written{};
  std::uint8_t used{};
  Flow flow{};
  bool starts_statement{};  ///< One statement may take several instructions.
  const Statement* statement{};
};

/// Bytes of a function's local memory, or of a kernel's arguments.
struct Extent {
  std::uint32_t offset{};
  std::uint32_t bytes{};
};

struct Signature {
  std::vector<Extent> results{};
  std::vector<Extent> parameters{};

  /// Whether the counts and the sizes agree.
  [[nodiscard]] bool matches(const Signature& other) const {
    return std::ranges::equal(results, other.results, {}, &Extent::bytes, &Extent::bytes) &&
           std::ranges::equal(parameters, other.parameters, {}, &Extent::bytes, &Extent::bytes);
  }
};

struct Function {
  const TranslationUnit* unit{};
  const Routine* routine{};
  Signature signature{};
  std::vector<Instruction> code{};
  std::vector<Signature> calls{};  ///< Where each call's arguments lie in this function's local memory.
  std::vector<std::vector<std::uint64_t>> jump_tables{};
  Storage constants{};
  std::size_t register_bytes{};
  std::size_t local_bytes{};
  std::size_t local_alignment{16};
};

/// Addresses that a kernel may reach, and the host memory behind them.
struct Region {
  std::uint64_t begin{};
  std::uint64_t bytes{};
  std::byte* host{};
  bool writable{};
  std::string_view name{};
};

// A global or constant address is the host's. The generic form of any other is its window plus the address
// in its own space; no host address has such a top byte.
[[nodiscard]] constexpr std::uint64_t window_of(Space space) {
  return space <= Space::constant ? 0 : (0x7000ULL + 0x100ULL * static_cast<unsigned>(space) + 0x80) << 48;
}
/// A function's address is `function_window` plus `function_spacing` times its index.
inline constexpr std::uint64_t function_window = 0x6F80ULL << 48;
inline constexpr std::uint64_t function_spacing = 16;

// Shared variables lie far apart, so that an overrun of one does not land in the next.
inline constexpr std::uint32_t shared_gap = 1U << 16;
inline constexpr std::uint32_t reserved_shared_address = shared_gap;  ///< Cooperative groups' scratch space.
inline constexpr std::uint32_t reserved_shared_bytes = 1024;
inline constexpr std::uint32_t dynamic_shared_address = 4 * shared_gap;
inline constexpr std::uint32_t static_shared_address = 16 * shared_gap;

inline constexpr std::size_t most_local_bytes = 512 * 1024;

/// A kernel with everything that it can reach.
struct KernelCode {
  const Function* entry{};
  std::vector<const Function*> functions{};  ///< By index; null for those that it cannot call.
  const std::vector<Region>* variables{};    ///< The module's, by address.
  std::vector<Region> named_variables{};     ///< Those that its code names, to explain a bad access.
  std::vector<Region> shared{};              ///< By address, with no host memory.
  std::size_t static_shared_bytes{};
  std::size_t parameter_bytes{};
  bool uses_grid_workspace{};
};

}  // namespace hotgraph::ptx
