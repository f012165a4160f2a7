#include "runtime/cpu/ptx/instructions/memory_operands.hpp"

#include <atomic>

#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/machine/memory.hpp"

namespace hotgraph::ptx {
namespace {

template <class Visit>
void visit_quickly(Mask lanes, Visit visit) {
  if (lanes != all_lanes) return for_each_lane(lanes, visit);
#pragma GCC unroll 8
  for (unsigned lane = 0; lane < warp_size; ++lane) visit(lane);
}

template <class T>
void load(Warp& warp, const Instruction& instruction, Mask lanes) {
  Pointers pointers;
  resolve(warp, instruction, sizeof(T) * instruction.written, false, lanes, pointers);
  for (unsigned i = 0; i < instruction.written; ++i) {
    Cell<T>* const row = warp.row<T>(instruction.slots[i]);
    visit_quickly(lanes, [&pointers, row, i](unsigned lane) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): `ld.s8` extends the sign.
      row[lane] = static_cast<Cell<T>>(load_from<T>(pointers[lane] + i * sizeof(T)));
    });
  }
}

template <class T>
void store(Warp& warp, const Instruction& instruction, Mask lanes) {
  const unsigned elements = instruction.used - 1;
  Pointers pointers;
  resolve(warp, instruction, sizeof(T) * elements, true, lanes, pointers);
  for (unsigned i = 0; i < elements; ++i) {
    const Cell<T>* const row = warp.row<T>(instruction.slots[i + 1]);
    visit_quickly(lanes, [&pointers, row, i](unsigned lane) {
      store_to(pointers[lane] + i * sizeof(T), static_cast<T>(row[lane]));
    });
  }
}

Address frame_address(Decoder& decoder, Type type, Extent extent) {
  if (type == Type::pred || type == Type::opaque) throw PtxError{"its type cannot be passed to a function"};
  return {Space::local, decoder.address_of({Space::local, extent}, 0)};
}

}  // namespace

Address decode_address(Decoder& decoder, const Operand& operand, Space space) {
  if (operand.kind != Operand::Kind::address) throw PtxError{"an operand should be an address in brackets"};
  const Operand& base = operand.items[0];
  const Resolved meaning = decoder.meaning(base);
  if (const auto* variable = std::get_if<FrameVariable>(&meaning)) {
    space = variable->space;
  } else if (const auto* symbol = std::get_if<const Symbol*>(&meaning);
             symbol != nullptr && (*symbol)->variable != nullptr) {
    space = (*symbol)->variable->space;
  } else if (space == Space::param && !decoder.builder().function().routine->is_kernel) {
    space = Space::local;
  }
  const bool narrow = bytes_of(decoder.declared_type(base)) < 8;
  return {space, decoder.source(base, narrow ? Type::u32 : Type::u64), narrow, operand.offset};
}

Instruction& emit_access(Decoder& decoder, Handler handler, const Address& address,
                         const std::vector<Slot>& written, std::vector<Slot> read) {
  read.insert(read.begin(), address.base);
  Instruction& instruction = decoder.emit(handler, written, read);
  instruction.modes.space = address.space;
  instruction.modes.narrow_address = address.narrow;
  instruction.immediate = address.offset;
  return instruction;
}

Handler load_of(Type type) {
  if (bytes_of(type) == 1) return is_signed(type) ? load<s8> : load<u8>;
  if (bytes_of(type) == 2) return is_signed(type) ? load<s16> : load<u16>;
  return bytes_of(type) == 4 ? load<u32> : load<u64>;
}

Handler store_of(Type type) {
  if (bytes_of(type) <= 2) return bytes_of(type) == 1 ? store<u8> : store<u16>;
  return bytes_of(type) == 4 ? store<u32> : store<u64>;
}

void load_from_frame(Decoder& decoder, const Operand& target, Type type, Extent from) {
  emit_access(decoder, load_of(type), frame_address(decoder, type, from), {decoder.destination(target, type)},
              {});
}

void store_in_frame(Decoder& decoder, const Operand& value, Type type, Extent to) {
  emit_access(decoder, store_of(type), frame_address(decoder, type, to), {}, {decoder.source(value, type)});
}

bool take_scope(Decoder& decoder) { return decoder.take_any({"cta", "gpu", "sys"}).has_value(); }

void take_cache_hint(Decoder& decoder, std::size_t index) {
  if (decoder.take("L2::cache_hint")) static_cast<void>(decoder.source(index, Type::b64));
}

void fence(Warp& /*warp*/, const Instruction& /*instruction*/, Mask /*lanes*/) {
  // ThreadSanitizer does not support `atomic_thread_fence`.
  static std::atomic<unsigned> fences;
  ++fences;
}

}  // namespace hotgraph::ptx
