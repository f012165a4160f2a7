
#include "runtime/cpu/ptx/instructions/float_rules.hpp"
#include "runtime/cpu/ptx/instructions/memory_operands.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"
#include "runtime/cpu/ptx/machine/block.hpp"
#include "runtime/cpu/ptx/machine/memory.hpp"

namespace hotgraph::ptx {
namespace {

enum class Update : std::uint8_t {
  add,
  min,
  max,
  inc,
  dec,
  bit_and,
  bit_or,
  bit_xor,
  exchange,
  compare_and_swap
};

u32 add_halves(u32 a, u32 b, Type type) {
  const auto half = [&](u32 shift) {
    const auto value = [&](u32 word) { return decode_half(static_cast<u16>(word >> shift), type, false); };
    return encode_small(sum_for_rounding(value(a), value(b)), {.type = type}) << shift;
  };
  return half(0) | (is_pair(type) ? half(16) : 0);
}

// A GPU flushes `f32` denormals in global memory, but not in shared memory.
u64 add(u64 a, u64 b, Type type, bool shared) {
  if (half_types.has(type)) return add_halves(static_cast<u32>(a), static_cast<u32>(b), type);
  if (type == Type::f64) return std::bit_cast<u64>(std::bit_cast<double>(a) + std::bit_cast<double>(b));
  if (type != Type::f32) return a + b;
  const auto adjust = [shared](float x) { return shared ? x : flush_denormal(x); };
  const auto value = [&](u64 bits) { return adjust(std::bit_cast<float>(static_cast<u32>(bits))); };
  return std::bit_cast<u32>(canonical(adjust(value(a) + value(b))));
}

template <class T>
T updated(T old, T b, T c, Modes modes, bool shared) {
  using Signed = std::make_signed_t<T>;
  const bool less = is_signed(modes.type) ? static_cast<Signed>(old) < static_cast<Signed>(b) : old < b;
  switch (static_cast<Update>(modes.variant)) {
    case Update::add:
      return static_cast<T>(add(old, b, modes.type, shared));
    case Update::min:
      return less ? old : b;
    case Update::max:
      return less ? b : old;
    case Update::inc:
      return less ? old + 1 : 0;
    case Update::dec:
      return old == 0 || old > b ? b : old - 1;
    case Update::bit_and:
      return old & b;
    case Update::bit_or:
      return old | b;
    case Update::bit_xor:
      return old ^ b;
    case Update::exchange:
      return b;
    case Update::compare_and_swap:
      break;
  }
  return old == b ? c : old;
}

template <class T>
void update(Warp& warp, const Instruction& instruction, Mask lanes) {
  Pointers pointers;
  resolve(warp, instruction, sizeof(T), true, lanes, pointers);
  for_each_lane(lanes, [&](unsigned lane) {
    const auto operand = [&](std::size_t slot) {
      return static_cast<T>(warp.row<T>(instruction.slots[slot])[lane]);
    };
    const bool shared = warp.block().holds(pointers[lane]);
    const auto next = [&](T old) { return updated(old, operand(2), operand(3), instruction.modes, shared); };
    T old = load_from<T>(pointers[lane]);
    if (shared) {
      store_to(pointers[lane], next(old));  // One thread at a time runs a block.
    } else {
      while (!__atomic_compare_exchange_n(reinterpret_cast<T*>(pointers[lane]), &old, next(old), true,
                                          __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
      }
    }
    warp.row<T>(instruction.slots[0])[lane] = old;
  });
  warp.note_poll();
}

void decode_atomic(Decoder& d) {
  const Type type = d.type();
  const std::size_t first = d.is("atom") ? 1 : 0;
  d.modes().variant =
      static_cast<u8>(d.take_one({"add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"}));
  const auto kind = static_cast<Update>(d.modes().variant);
  if ((float_types | half_types).has(type) && kind != Update::add) throw PtxError{"floats can only be added"};
  if (half_types.has(type)) d.take_one({"noftz"});
  d.take_any({"relaxed", "acquire", "release", "acq_rel"});
  take_scope(d);
  const Address address = decode_address(d, d.operand(first), d.take_space());
  const std::size_t last = first + (kind == Update::compare_and_swap ? 2 : 1);
  take_cache_hint(d, last + 1);
  const Handler handler = bytes_of(type) == 2 ? update<u16> : bytes_of(type) == 4 ? update<u32> : update<u64>;
  emit_access(d, handler, address, {first == 1 ? d.destination(d.operand(0), type) : d.temporary(type)},
              {d.source(first + 1), d.source(last)});
}

// A plain load beside a fence or a sleep may be how a thread waits.
void fence_and_poll(Warp& warp, const Instruction& instruction, Mask lanes) {
  fence(warp, instruction, lanes);
  warp.note_poll();
}

void decode_fence(Decoder& d) {
  d.take_any({"sc", "acq_rel", "acquire", "release"});
  if (!take_scope(d)) d.take_one({"gl"});
  d.emit(fence_and_poll, {}, {});
}

void decode_nanosleep(Decoder& d) { d.emit(fence_and_poll, {}, {d.source(0)}); }

// Kernels never overlap here.
void decode_griddepcontrol(Decoder& d) { d.take_one({"wait", "launch_dependents"}); }

constexpr TypeSet atomic_types =
    bit_types | float_types | half_types | TypeSet{Type::u32, Type::s32, Type::u64, Type::s64};

constexpr auto atomic_table = std::to_array<Opcode>({
    {"atom", atomic_types, decode_atomic},
    {"red", atomic_types, decode_atomic},
    {"membar", untyped, decode_fence},
    {"fence", untyped, decode_fence},
    {"griddepcontrol", untyped, decode_griddepcontrol},
    {"nanosleep", TypeSet{Type::u32}, decode_nanosleep},
});

}  // namespace

std::span<const Opcode> atomic_opcodes() { return atomic_table; }

}  // namespace hotgraph::ptx
