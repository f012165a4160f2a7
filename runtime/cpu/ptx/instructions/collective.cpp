#include <fmt/core.h>

#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"
#include "runtime/cpu/ptx/machine/block.hpp"

// What threads do together. A warp-wide operation has two steps: each lane puts its value into the warp's
// exchange as it arrives, and takes its result once all have. The first two sources are the value and the
// member mask.

namespace hotgraph::ptx {
namespace {

Slot source_of(const Instruction& instruction, std::size_t index) {
  return instruction.slots[instruction.written + index];
}

void offer_vote(Warp& warp, Slot vote, Mask lanes) {
  warp.exchange().votes = (warp.exchange().votes & ~lanes) | (warp.predicate(vote) & lanes);
}

template <class T>
void arrive(Warp& warp, const Instruction& instruction, Mask lanes) {
  Exchange& exchange = warp.exchange();
  if constexpr (std::is_same_v<T, bool>) {
    offer_vote(warp, source_of(instruction, 0), lanes);
  } else {
    copy_lanes(exchange.values.data(), lanes, warp.row<T>(source_of(instruction, 0)));
  }
  copy_lanes(exchange.members.data(), lanes, warp.row<Mask>(source_of(instruction, 1)));
  warp.sync_lanes(lanes, instruction);
}

void emit_collective(Decoder& d, Handler finish, const std::vector<Slot>& written, Type type,
                     const std::vector<Slot>& read) {
  d.take_one({"sync"});
  const Handler handler = type == Type::pred
                              ? fastest<arrive<bool>>()
                              : for_width(type, []<class T>(T) { return fastest<arrive<T>>(); });
  d.emit(handler, written, read).then = finish;
}

Mask partners(Warp& warp, unsigned lane) { return warp.exchange().members[lane] & warp.exchange().present; }

/// `result` gives one lane's word and flag.
template <class Result>
void deliver(Warp& warp, const Instruction& instruction, Mask lanes, Result result) {
  u32* const row = warp.row<u32>(instruction.slots[0]);
  Mask flags = 0;
  for_each_lane(lanes, [&](unsigned lane) {
    const std::pair<u32, bool> outcome = result(lane);
    row[lane] = outcome.first;
    flags |= static_cast<Mask>(outcome.second) << lane;
  });
  warp.set_predicate(instruction.slots[1], flags, lanes);
}

enum class Shuffle : std::uint8_t { up, down, butterfly, index };

template <Shuffle Mode>
void finish_shuffle(Warp& warp, const Instruction& instruction, Mask lanes) {
  const u32* const distances = warp.row<u32>(source_of(instruction, 2));
  const u32* const bounds = warp.row<u32>(source_of(instruction, 3));
  const Exchange& exchange = warp.exchange();
  deliver(warp, instruction, lanes, [&](unsigned lane) {
    const int self = static_cast<int>(lane);
    const int b = static_cast<int>(distances[lane] & 31);
    const int segment = static_cast<int>(bounds[lane] >> 8 & 31);
    const int bound = (self & segment) | (static_cast<int>(bounds[lane] & 31) & ~segment);
    const int wanted =
        std::array{self - b, self + b, self ^ b, (self & segment) | (b & ~segment)}[static_cast<int>(Mode)];
    const bool in_range = Mode == Shuffle::up ? wanted >= bound : wanted <= bound;
    const int from = in_range ? wanted : self;
    // PTX leaves open what a lane that takes no part gives.
    return std::pair{(exchange.present >> from & 1) != 0 ? static_cast<u32>(exchange.values[from]) : 0,
                     in_range};
  });
}

void decode_shfl(Decoder& d) {
  constexpr std::array<Handler, 4> modes{finish_shuffle<Shuffle::up>, finish_shuffle<Shuffle::down>,
                                         finish_shuffle<Shuffle::butterfly>, finish_shuffle<Shuffle::index>};
  const auto [value, in_range] = d.destination_pair(Type::b32);
  emit_collective(d, modes[d.take_one({"up", "down", "bfly", "idx"})], {value, in_range}, Type::b32,
                  {d.source(1), d.source(4), d.source(2), d.source(3)});
}

void finish_vote(Warp& warp, const Instruction& instruction, Mask lanes) {
  deliver(warp, instruction, lanes, [&](unsigned lane) {
    const Mask voters = partners(warp, lane);
    const Mask ayes = warp.exchange().votes & voters;
    return std::pair{
        ayes, std::array{ayes == voters, ayes != 0, ayes == voters || ayes == 0}[instruction.modes.variant]};
  });
}

void decode_vote(Decoder& d) {
  const bool ballot = d.type() == Type::b32;
  d.modes().variant = static_cast<u8>(ballot ? d.take_one({"ballot"}) : d.take_one({"all", "any", "uni"}));
  const Slot result = d.destination(d.operand(0), d.type());
  emit_collective(d, finish_vote,
                  {ballot ? result : d.temporary(Type::b32), ballot ? d.temporary(Type::pred) : result},
                  Type::pred, {d.source(1, Type::pred), d.source(2, Type::b32)});
}

template <bool All>
void finish_match(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto& values = warp.exchange().values;
  deliver(warp, instruction, lanes, [&](unsigned lane) {
    Mask same = 0;
    for_each_lane(partners(warp, lane),
                  [&](unsigned other) { same |= static_cast<Mask>(values[other] == values[lane]) << other; });
    const bool all_same = same == partners(warp, lane);
    return std::pair{All && !all_same ? 0 : same, all_same};
  });
}

void decode_match(Decoder& d) {
  const auto [lanes, all_same] = d.destination_pair(Type::b32);
  emit_collective(d, d.take_one({"any", "all"}) == 0 ? finish_match<false> : finish_match<true>,
                  {lanes, all_same}, d.type(), {d.source(1), d.source(2, Type::b32)});
}

u32 reduce(const Exchange& exchange, Mask lanes, Modes modes) {
  if (lanes == 0) return 0;
  const u32 sign = is_signed(modes.type) ? 1U << 31 : 0;
  auto total = static_cast<u32>(exchange.values[first_lane(lanes)]);
  for_each_lane(lanes & (lanes - 1), [&](unsigned lane) {
    const auto value = static_cast<u32>(exchange.values[lane]);
    const bool less = (value ^ sign) < (total ^ sign);
    total = std::array{total + value, less ? value : total, less ? total : value,
                       total & value, total | value,        total ^ value}[modes.variant];
  });
  return total;
}

void finish_redux(Warp& warp, const Instruction& instruction, Mask lanes) {
  Mask reduced = 0;
  u32 total = 0;
  for_each_lane(lanes, [&](unsigned lane) {
    const Mask group = partners(warp, lane);
    if (std::exchange(reduced, group) != group) total = reduce(warp.exchange(), group, instruction.modes);
    warp.row<u32>(instruction.slots[0])[lane] = total;
  });
}

void decode_redux(Decoder& d) {
  d.modes().variant = static_cast<u8>(d.take_one({"add", "min", "max", "and", "or", "xor"}));
  emit_collective(d, finish_redux, {d.destination(d.operand(0), d.type())}, Type::b32, d.sources(2));
}

void decode_activemask(Decoder& d) {
  d.assign(Type::b32,
           [](Warp& warp, const Instruction& instruction, Mask lanes) {
             broadcast(warp, instruction.slots[0], lanes, lanes);
           },
           {});
}

enum class Barrier : std::uint8_t { sync, arrive, count, all, any };

/// Its sources are the barrier, the number of threads and the vote.
void reach_barrier(Warp& warp, const Instruction& instruction, Mask lanes) {
  const unsigned lane = first_lane(lanes);
  const BarrierRequest request{warp.row<u32>(source_of(instruction, 0))[lane],
                               warp.row<u32>(source_of(instruction, 1))[lane],
                               static_cast<Barrier>(instruction.modes.variant) != Barrier::arrive};
  if (request.id >= barriers_per_block || request.threads % warp_size != 0) {
    throw Fault{
        lane,
        fmt::format("waits at barrier {} for {} threads: barriers go from 0 to {}, and count whole warps",
                    request.id, request.threads, barriers_per_block - 1)};
  }
  offer_vote(warp, source_of(instruction, 2), lanes);
  warp.wait_at_barrier(lanes, request);
}

void finish_reduction(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Exchange& tally = warp.exchange();
  const auto kind = static_cast<Barrier>(instruction.modes.variant);
  if (kind == Barrier::count) return broadcast(warp, instruction.slots[0], tally.true_threads, lanes);
  const bool holds =
      kind == Barrier::all ? tally.true_threads == tally.arrived_threads : tally.true_threads != 0;
  warp.set_predicate(instruction.slots[0], holds ? all_lanes : 0, lanes);
}

void decode_barrier(Decoder& d) {
  if (d.take("warp"))
    return emit_collective(d, [](Warp&, const Instruction&, Mask) {}, {}, Type::pred,
                           {d.constant(Type::pred, 0), d.source(0, Type::b32)});
  d.take("cta");
  d.take("aligned");
  const auto threads = [&](std::size_t index, bool given) {
    return given ? d.source(index, Type::u32) : d.constant(Type::u32, 0);
  };
  if (!d.take("red")) {
    d.modes().variant = static_cast<u8>(d.take_one({"sync", "arrive"}));
    d.emit(reach_barrier, {},
           {d.source(0, Type::u32), threads(1, d.operand_count() > 1), d.constant(Type::pred, 0)});
    return;
  }
  const auto kind =
      static_cast<Barrier>(static_cast<std::size_t>(Barrier::count) + d.take_one({"popc", "and", "or"}));
  d.modes().variant = static_cast<u8>(kind);
  const bool counted = d.operand_count() > 3;
  d.assign(d.take_type(TypeSet{kind == Barrier::count ? Type::u32 : Type::pred}), reach_barrier,
           {d.source(1, Type::u32), threads(2, counted), d.source(counted ? 3 : 2, Type::pred)})
      .then = finish_reduction;
}

constexpr auto collective_table = std::to_array<Opcode>({
    {"shfl", TypeSet{Type::b32}, decode_shfl},
    {"vote", TypeSet{Type::pred, Type::b32}, decode_vote},
    {"match", TypeSet{Type::b32, Type::b64}, decode_match},
    {"redux", TypeSet{Type::u32, Type::s32, Type::b32}, decode_redux},
    {"activemask", TypeSet{Type::b32}, decode_activemask},
    {"bar", untyped, decode_barrier},
    {"barrier", untyped, decode_barrier},
});

}  // namespace

std::span<const Opcode> collective_opcodes() { return collective_table; }

}  // namespace hotgraph::ptx
