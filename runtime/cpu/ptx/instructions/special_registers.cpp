#include "runtime/cpu/ptx/instructions/decoder.hpp"

#include <algorithm>
#include <chrono>

#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/machine/block.hpp"

namespace hotgraph::ptx {
namespace {

using Read = u64 (*)(const Warp& warp, u64 axis_or_lane);

u64 along(Dim3 extents, u64 axis) { return std::array{extents.x, extents.y, extents.z}[axis]; }
const runtime::KernelOp& op_of(const Warp& warp) { return warp.block().launch().op; }

u64 nanoseconds(const Warp& /*warp*/, u64 /*axis*/) {
  return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}
u64 nanoseconds_high(const Warp& warp, u64 axis) { return nanoseconds(warp, axis) >> 32; }

u64 grid_workspace(const Warp& warp, u64 /*axis*/) {
  const Launch& launch = warp.block().launch();
  return launch.op.cooperative ? reinterpret_cast<std::uintptr_t>(launch.grid_workspace.data()) : 0;
}

template <u64 Value>
u64 always(const Warp& /*warp*/, u64 /*axis*/) {
  return Value;
}

enum class Shape : std::uint8_t { scalar, wide, vector, per_lane };

struct Special {
  std::string_view name;
  Shape shape;
  Read read;
};

constexpr auto specials = std::to_array<Special>({
    {"%ntid", Shape::vector, [](const Warp& warp, u64 axis) { return along(op_of(warp).block, axis); }},
    {"%ctaid", Shape::vector,
     [](const Warp& warp, u64 axis) { return along(warp.block().position(), axis); }},
    {"%nctaid", Shape::vector, [](const Warp& warp, u64 axis) { return along(op_of(warp).grid, axis); }},
    {"%laneid", Shape::per_lane, [](const Warp&, u64 lane) { return lane; }},
    {"%lanemask_eq", Shape::per_lane, [](const Warp&, u64 lane) { return u64{1} << lane; }},
    {"%lanemask_lt", Shape::per_lane, [](const Warp&, u64 lane) { return (u64{1} << lane) - 1; }},
    {"%lanemask_le", Shape::per_lane, [](const Warp&, u64 lane) { return (u64{2} << lane) - 1; }},
    {"%lanemask_ge", Shape::per_lane, [](const Warp&, u64 lane) { return ~u64{0} << lane; }},
    {"%lanemask_gt", Shape::per_lane, [](const Warp&, u64 lane) { return ~u64{1} << lane; }},
    {"%warpid", Shape::scalar, [](const Warp& warp, u64) { return u64{warp.index()}; }},
    {"%nwarpid", Shape::scalar, always<64>},
    {"%smid", Shape::scalar, always<0>},
    {"%nsmid", Shape::scalar, always<1>},
    {"%gridid", Shape::wide, always<1>},
    {"WARP_SZ", Shape::scalar, always<warp_size>},
    {"%clock", Shape::scalar, nanoseconds},
    {"%clock_hi", Shape::scalar, nanoseconds_high},
    {"%clock64", Shape::wide, nanoseconds},
    {"%globaltimer", Shape::wide, nanoseconds},
    {"%globaltimer_lo", Shape::scalar, nanoseconds},
    {"%globaltimer_hi", Shape::scalar, nanoseconds_high},
    {"%envreg1", Shape::scalar, [](const Warp& warp, u64 axis) { return grid_workspace(warp, axis) >> 32; }},
    {"%envreg2", Shape::scalar, grid_workspace},
    {"%dynamic_smem_size", Shape::scalar,
     [](const Warp& warp, u64) { return u64{op_of(warp).shared_bytes}; }},
    {"%total_smem_size", Shape::scalar,
     [](const Warp& warp, u64) {
       return u64{op_of(warp).shared_bytes + warp.block().launch().code.static_shared_bytes};
     }},
    {"%reserved_smem_offset_1", Shape::scalar, always<reserved_shared_address>},
});

void read_thread_index(Warp& warp, const Instruction& instruction, Mask lanes) {
  copy_lanes(warp.row<u32>(instruction.slots[0]), lanes, warp.thread_index(instruction.modes.variant).data());
}

template <class T>
void read_uniform(Warp& warp, const Instruction& instruction, Mask lanes) {
  const u64 value = specials[instruction.immediate].read(warp, instruction.modes.variant);
  broadcast(warp, instruction.slots[0], static_cast<T>(value), lanes);
}

void read_per_lane(Warp& warp, const Instruction& instruction, Mask lanes) {
  u32* const row = warp.row<u32>(instruction.slots[0]);
  for_each_lane(lanes, [&](unsigned lane) {
    row[lane] = static_cast<u32>(specials[instruction.immediate].read(warp, lane));
  });
}

}  // namespace

std::optional<Register> read_special_register(Decoder& decoder, const Operand& operand) {
  const auto* const special = std::ranges::find(specials, operand.name, &Special::name);
  const bool is_thread_index = operand.name == "%tid";
  if (special == specials.end() && !is_thread_index) return std::nullopt;
  const Shape shape = is_thread_index ? Shape::vector : special->shape;
  const std::size_t axis = std::string_view{"xyz"}.find(operand.component);
  if (operand.component.size() != (shape == Shape::vector ? 1 : 0) || axis > 2 || operand.offset != 0)
    return std::nullopt;

  Translation& translation = decoder.builder().translation();
  translation.uses_grid_workspace |= operand.name.starts_with("%envreg");
  translation.uses_reserved_shared |= operand.name.starts_with("%reserved_smem");

  Handler handler = shape == Shape::wide ? read_uniform<u64> : fastest<read_uniform<u32>>();
  if (shape == Shape::per_lane) handler = read_per_lane;
  if (is_thread_index) handler = fastest<read_thread_index>();
  const Type type = shape == Shape::wide ? Type::u64 : Type::u32;
  Instruction& instruction = decoder.emit(handler, {decoder.temporary(type)}, {});
  instruction.immediate = special - specials.begin();
  instruction.modes.variant = static_cast<u8>(axis);
  return Register{instruction.slots[0], type};
}

}  // namespace hotgraph::ptx
