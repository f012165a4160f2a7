#include <fmt/core.h>

#include <cstring>

#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/instructions/memory_operands.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"
#include "runtime/cpu/ptx/machine/block.hpp"
#include "runtime/cpu/ptx/machine/memory.hpp"

namespace hotgraph::ptx {
namespace {

Type part_type(Type whole, const Operand& vector) {
  const std::size_t count = vector.items.size();
  if (count == 1) return whole;
  if (bit_types.has(whole) && (count == 2 || count == 4)) {
    for (const Type part : {Type::b8, Type::b16, Type::b32}) {
      if (bytes_of(part) * count == bytes_of(whole)) return part;
    }
  }
  throw PtxError{"its vector does not fit its type"};
}

void pack(Decoder& d, const Operand& vector) {
  const Type part = part_type(d.type(), vector);
  const Handler append = for_width(d.type(), []<class T>(T) {
    return vectorised(
        [](T upper, u32 lower, u32 bits) -> T { return upper << (bits % bit_count<T>) | lower; });
  });
  Slot whole = d.constant(d.type(), 0);
  for (auto item = vector.items.rbegin(); item != vector.items.rend(); ++item) {
    const Slot value = d.source(*item, part);
    whole = part == d.type()
                ? value
                : d.compute(d.type(), append,
                            {whole, d.extend(value, part), d.constant(Type::u32, bits_of(part))});
  }
  d.assign(d.type(), copy_of(d.type()), {whole});
}

void unpack(Decoder& d, const Operand& vector) {
  const Type part = part_type(d.type(), vector);
  const Handler extract = for_width(d.type(), []<class T>(T) {
    return vectorised([](T whole, u32 shift) { return static_cast<u32>(whole >> (shift % bit_count<T>)); });
  });
  const Slot whole = d.compute(d.type(), copy_of(d.type()), {d.source(1)});
  for (std::size_t i = 0; i < vector.items.size(); ++i) {
    d.emit(part == d.type() ? copy_of(part) : extract, {d.destination(vector.items[i], part)},
           {whole, d.constant(Type::u32, i * bits_of(part))});
  }
}

void decode_mov(Decoder& d) {
  if (d.operand(0).kind == Operand::Kind::vector) return unpack(d, d.operand(0));
  if (d.operand(1).kind == Operand::Kind::vector) return pack(d, d.operand(1));
  d.assign(d.type(), copy_of(d.type()), d.sources(1));
}

/// The registers of a load or store, one for each element.
std::span<const Operand> take_elements(Decoder& d, const Operand& operand) {
  const auto vector = d.take_any({"v2", "v4"});
  const std::span<const Operand> elements = operand.kind == Operand::Kind::vector
                                                ? std::span<const Operand>{operand.items}
                                                : std::span{&operand, 1};
  if (elements.size() != (vector ? 2U << *vector : 1) || elements.size() * bytes_of(d.type()) > 16) {
    throw PtxError{"its vector does not fit its type"};
  }
  return elements;
}

void take_cache_advice(Decoder& d, std::size_t hint_operand) {
  d.take_any(
      {"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  d.take_any({"L2::64B", "L2::128B", "L2::256B"});
  take_cache_hint(d, hint_operand);
}

template <class T>
void load_argument(Warp& warp, const Instruction& instruction, Mask lanes) {
  T value;
  std::memcpy(&value, &warp.block().launch().op.arguments[instruction.immediate], sizeof value);
  broadcast(warp, instruction.slots[0], value, lanes);
}

/// A kernel's parameter at a fixed place is checked once, here.
bool emit_argument_load(Decoder& d, Slot target) {
  const Operand& address = d.operand(1);
  const Resolved meaning = d.meaning(address.items[0]);
  const auto* const parameter = std::get_if<FrameVariable>(&meaning);
  const unsigned bytes = bytes_of(d.type());
  if (parameter == nullptr || parameter->space != Space::param || bytes < 4) return false;
  const u64 offset = parameter->extent.offset + address.offset;
  if (address.offset > parameter->extent.bytes || address.offset + bytes > parameter->extent.bytes ||
      offset % bytes != 0)
    return false;
  d.emit(for_width(d.type(), []<class T>(T) { return fastest<load_argument<T>>(); }), {target}, {})
      .immediate = offset;
  return true;
}

void note_poll(Warp& warp, const Instruction& /*instruction*/, Mask /*lanes*/) { warp.note_poll(); }

void decode_ld(Decoder& d) {
  const Address address = decode_address(d, d.operand(1), d.take_space());
  std::vector<Slot> targets;
  for (const Operand& element : take_elements(d, d.operand(0)))
    targets.push_back(d.destination(element, d.type()));
  const bool acquires = d.take("acquire");
  const bool polls = d.take_any({"volatile", "relaxed", "cv", "cg"}) || acquires;
  take_scope(d);
  d.take_any({"weak", "nc"});
  d.take_any({"ca", "cs", "lu"});
  take_cache_advice(d, 2);
  if (targets.size() == 1 && emit_argument_load(d, targets[0])) return;
  emit_access(d, load_of(d.type()), address, targets, {});
  if (polls) d.emit(note_poll, {}, {});
  if (acquires) d.emit(fence, {}, {});
}

void decode_st(Decoder& d) {
  const Address address = decode_address(d, d.operand(0), d.take_space());
  std::vector<Slot> values;
  for (const Operand& element : take_elements(d, d.operand(1))) values.push_back(d.source(element, d.type()));
  if (d.take("release")) d.emit(fence, {}, {});
  take_scope(d);
  d.take_any({"weak", "volatile", "relaxed"});
  d.take_any({"wb", "cg", "cs", "wt"});
  take_cache_advice(d, 2);
  emit_access(d, store_of(d.type()), address, {}, values);
}

Space require_space(Decoder& d) {
  const Space space = d.take_space();
  if (space == Space::generic) throw PtxError{"it needs a state space"};
  return space;
}

void decode_cvta(Decoder& d) {
  const u64 window = window_of(require_space(d));
  d.assign(Type::u64, vectorised([](u64 address, u64 shift) { return address + shift; }),
           {d.source(1), d.constant(Type::u64, d.take("to") ? 0 - window : window)});
}

void test_space(Warp& warp, const Instruction& instruction, Mask lanes) {
  Mask inside = 0;
  for_each_lane(lanes, [&](unsigned lane) {
    const u64 address = warp.row<u64>(instruction.slots[1])[lane];
    const Space space = is_constant(warp, address) ? Space::constant : space_of(address);
    // The windows of constants and of parameters lie inside the global one.
    const bool in_global =
        instruction.modes.space == Space::global && space != Space::shared && space != Space::local;
    if (space == instruction.modes.space || in_global) inside |= lane_bit(lane);
  });
  warp.set_predicate(instruction.slots[0], inside, lanes);
}

void decode_isspacep(Decoder& d) {
  d.modes().space = require_space(d);
  d.assign(Type::pred, test_space, {d.source(1, Type::u64)});
}

void decode_prefetch(Decoder& d) {
  static_cast<void>(decode_address(d, d.operand(0), d.take_space()));
  d.take_one({"L1", "L2", "L2::evict_last", "L2::evict_normal"});
}

/// Reads its slots as: target, source, how many bytes to read. The rest of `Modes::variant` bytes is zeroed.
void copy_to_shared(Warp& warp, const Instruction& instruction, Mask lanes) {
  const u8 bytes = instruction.modes.variant;
  Pointers targets;
  resolve(warp, instruction, bytes, true, lanes, targets);
  for_each_lane(lanes, [&](unsigned lane) {
    const u64 source = warp.row<u64>(instruction.slots[1])[lane];
    const u32 read = warp.row<u32>(instruction.slots[2])[lane];
    if (read > bytes) throw Fault{lane, fmt::format("copies {} bytes into a space of {}", read, bytes)};
    const std::byte* const whole =
        read == bytes ? resolve(warp, lane, source, {Space::global, bytes, false}) : nullptr;
    for (unsigned i = 0; i < bytes; ++i) {
      u8 value = 0;
      if (i < read)
        value = load_from<u8>(whole != nullptr ? whole + i
                                               : resolve(warp, lane, source + i, {Space::global, 1, false}));
      store_to(targets[lane] + i, value);
    }
  });
}

// The copy happens at once, so there is never anything to wait for.
void decode_cp(Decoder& d) {
  d.take_one({"async"});
  if (d.take_any({"commit_group", "wait_all"})) return;
  if (d.take("wait_group")) return static_cast<void>(d.source(0, Type::u32));
  d.take_one({"ca", "cg"});
  if (d.take_space() != Space::shared || d.take_space() != Space::global)
    throw PtxError{"it must copy from global to shared memory"};
  const u64 bytes = d.operand(2).literal.bits;
  if (bytes != 4 && bytes != 8 && bytes != 16) throw PtxError{"it must copy 4, 8 or 16 bytes"};
  d.take_any({"L2::64B", "L2::128B", "L2::256B"});
  Slot read = d.constant(Type::u32, bytes);
  if (d.operand_count() > 3 && d.declared_type(d.operand(3)) == Type::pred) {
    read = d.compute(Type::u32, lane_by_lane([](u32 all, bool ignore) { return ignore ? 0 : all; }),
                     {read, d.source(3, Type::pred)});
  } else if (d.operand_count() > 3) {
    read = d.source(3, Type::u32);
  }
  const Address from = decode_address(d, d.operand(1), Space::global);
  if (from.narrow) throw PtxError{"a global address needs 64 bits"};
  const Slot source = d.compute(Type::u64, lane_by_lane([](u64 base, u64 offset) { return base + offset; }),
                                {from.base, d.constant(Type::u64, from.offset)});
  d.modes().variant = static_cast<u8>(bytes);
  emit_access(d, copy_to_shared, decode_address(d, d.operand(0), Space::shared), {}, {source, read});
}

constexpr auto movement_table = std::to_array<Opcode>({
    {"mov", register_types | TypeSet{Type::pred}, decode_mov},
    {"ld", register_types | byte_types, decode_ld},
    {"ldu", register_types | byte_types, decode_ld},
    {"st", register_types | byte_types, decode_st},
    {"cvta", TypeSet{Type::u64}, decode_cvta},
    {"isspacep", untyped, decode_isspacep},
    {"prefetch", untyped, decode_prefetch},
    {"prefetchu", untyped, decode_prefetch},
    {"cp", untyped, decode_cp},
});

}  // namespace

std::span<const Opcode> movement_opcodes() { return movement_table; }

}  // namespace hotgraph::ptx
