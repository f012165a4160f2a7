#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/instructions/memory_operands.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"
#include "runtime/cpu/ptx/machine/memory.hpp"

// `mbarrier`: a barrier that lives in a word of shared memory, which threads poll.

namespace hotgraph::ptx {
namespace {

/// The word in memory, and the token that an arrival gets.
struct State {
  u32 pending;
  u32 expected : 31;
  u32 phase : 1;
};

void arrive(State& state, u32 count) {
  state.pending -= count;
  if (state.pending != 0) return;
  state.pending = state.expected;
  state.phase ^= 1U;
}

enum class Change : std::uint8_t { init, arrive, arrive_drop };

void change(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto kind = static_cast<Change>(instruction.modes.variant);
  Pointers pointers;
  resolve(warp, instruction, sizeof(State), true, lanes, pointers);
  for_each_lane(lanes, [&](unsigned lane) {
    const u32 count = warp.row<u32>(instruction.slots[2])[lane];
    const u64 token = load_from<u64>(pointers[lane]);
    auto state = kind == Change::init ? State{count, count, 0} : std::bit_cast<State>(token);
    if (kind == Change::arrive_drop) state.expected -= count;
    if (kind != Change::init) arrive(state, count);
    store_to(pointers[lane], std::bit_cast<u64>(state));
    warp.row<u64>(instruction.slots[0])[lane] = token;
  });
}

void test_phase(Warp& warp, const Instruction& instruction, Mask lanes) {
  Pointers pointers;
  resolve(warp, instruction, sizeof(State), false, lanes, pointers);
  Mask over = 0;
  for_each_lane(lanes, [&](unsigned lane) {
    const auto state = std::bit_cast<State>(load_from<u64>(pointers[lane]));
    if (state.phase != warp.row<u32>(instruction.slots[2])[lane] % 2) over |= lane_bit(lane);
  });
  warp.set_predicate(instruction.slots[0], over, lanes);
  warp.note_poll();
}

Address barrier_at(Decoder& d, std::size_t index) {
  return decode_address(d, d.operand(index), d.take_space());
}

void emit_change(Decoder& d, Change kind, Slot token, const Address& barrier, Slot count) {
  emit_access(d, change, barrier, {token}, {count}).modes.variant = static_cast<u8>(kind);
}

void decode_test_wait(Decoder& d) {
  const Handler phase_of = lane_by_lane([](u64 token) -> u32 { return std::bit_cast<State>(token).phase; });
  const Slot phase =
      d.take("parity") ? d.source(2, Type::u32) : d.compute(Type::u32, phase_of, {d.source(2)});
  emit_access(d, test_phase, barrier_at(d, 1), {d.destination(d.operand(0), Type::pred)}, {phase});
}

void decode_mbarrier(Decoder& d) {
  d.take_any({"release", "acquire"});
  d.take("cta");
  if (d.take("test_wait")) return decode_test_wait(d);
  if (d.take("inval")) return static_cast<void>(barrier_at(d, 0));
  if (d.take("pending_count")) {
    d.assign(Type::u32, lane_by_lane([](u64 token) { return std::bit_cast<State>(token).pending; }),
             d.sources(1));
    return;
  }
  const auto kind = static_cast<Change>(d.take_one({"init", "arrive", "arrive_drop"}));
  if (kind == Change::init)
    return emit_change(d, kind, d.temporary(Type::b64), barrier_at(d, 0), d.source(1, Type::u32));
  const Slot count = d.take("noComplete") ? d.source(2, Type::u32) : d.constant(Type::u32, 1);
  emit_change(d, kind, d.destination(d.operand(0), Type::b64), barrier_at(d, 1), count);
}

// The copies are already done. Without `.noinc` the arrival only cancels the count that it adds.
void decode_arrival_of_copies(Decoder& d) {
  for (const std::string_view modifier : {"async", "mbarrier", "arrive"}) d.take_one({modifier});
  const Address barrier = barrier_at(d, 0);
  if (d.take("noinc"))
    emit_change(d, Change::arrive, d.temporary(Type::b64), barrier, d.constant(Type::u32, 1));
}

constexpr auto memory_barrier_table = std::to_array<Opcode>({
    {"mbarrier", TypeSet{Type::b64}, decode_mbarrier},
    {"cp", TypeSet{Type::b64}, decode_arrival_of_copies},
});

}  // namespace

std::span<const Opcode> memory_barrier_opcodes() { return memory_barrier_table; }

}  // namespace hotgraph::ptx
