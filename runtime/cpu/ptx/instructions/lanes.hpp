#pragma once

#include <bit>
#include <cstdint>

#include <type_traits>
#include <utility>

#include "runtime/cpu/ptx/machine/simd.hpp"
#include "runtime/cpu/ptx/machine/warp.hpp"

// Makes a handler from a lambda that computes one lane. Its result goes to the instruction's first slot and
// its parameters come from the others, in order: `bool` stands for a predicate, and a last `Modes` receives
// the instruction's.

namespace hotgraph::ptx {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

template <class T>
inline constexpr unsigned bit_count = 8 * sizeof(T);

template <class T, class From>
[[nodiscard]] inline T reinterpret(From value) {
  if constexpr (std::is_floating_point_v<T> || std::is_floating_point_v<From>) {
    return std::bit_cast<T>(value);
  } else {
    return static_cast<T>(value);
  }
}

/// Sets each of `lanes` to `value(lane)`, which is called for the other lanes too.
template <class T, class Value>
inline void write_lanes(T* row, Mask lanes, Value value) {
  if (lanes == all_lanes) {
    HOTGRAPH_INDEPENDENT_LANES
    for (unsigned lane = 0; lane < warp_size; ++lane) row[lane] = value(lane);
    return;
  }
  HOTGRAPH_INDEPENDENT_LANES
  for (unsigned lane = 0; lane < warp_size; ++lane)
    row[lane] ^= (row[lane] ^ value(lane)) & lane_mask<T>(lanes, lane);
}

template <class T, class From>
inline void copy_lanes(T* row, Mask lanes, const From* from) {
  write_lanes(row, lanes, [from](unsigned lane) { return T{from[lane]}; });
}

template <class T>
inline void broadcast(const Warp& warp, Slot slot, T value, Mask lanes) {
  write_lanes(warp.row<T>(slot), lanes, [value](unsigned /*lane*/) { return Cell<T>{value}; });
}

namespace detail {

template <class T>
struct Input {
  Input(const Warp& warp, const Instruction& instruction, std::size_t slot)
      : row(warp.row<T>(instruction.slots[slot])) {}
  T operator[](unsigned lane) const { return reinterpret<T>(row[lane]); }
  const Cell<T>* row;
};

template <>
struct Input<bool> {
  Input(const Warp& warp, const Instruction& instruction, std::size_t slot)
      : bits(warp.predicate(instruction.slots[slot])) {}
  bool operator[](unsigned lane) const { return (bits & lane_bits[lane]) != 0; }
  Mask bits;
};

template <>
struct Input<Modes> {
  Input(const Warp& /*warp*/, const Instruction& instruction, std::size_t /*slot*/)
      : modes(instruction.modes) {}
  Modes operator[](unsigned /*lane*/) const { return modes; }
  Modes modes;
};

template <class Lane, bool Vectorised, class Result, class... Inputs>
inline void compute(Warp& warp, Slot target, Mask lanes, Inputs... inputs) {
  if constexpr (std::is_same_v<Result, bool>) {
    Mask bits = 0;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      bits |= lane_bits[lane] & (Mask{0} - static_cast<Mask>(Lane{}(inputs[lane]...)));
    }
    warp.set_predicate(target, bits, lanes);
  } else if constexpr (Vectorised) {
    write_lanes(warp.row<Result>(target), lanes,
                [=](unsigned lane) { return reinterpret<Cell<Result>>(Lane{}(inputs[lane]...)); });
  } else {
    Cell<Result>* const row = warp.row<Result>(target);
    for (; lanes != 0; lanes &= lanes - 1) {
      row[first_lane(lanes)] = reinterpret<Cell<Result>>(Lane{}(inputs[first_lane(lanes)]...));
    }
  }
}

template <class Lane, bool Vectorised, class Result, class... Parameters, std::size_t... Index>
inline void bind(Warp& warp, const Instruction& instruction, Mask lanes,
                 Result (Lane::*)(Parameters...) const, std::index_sequence<Index...>) {
  compute<Lane, Vectorised, Result>(warp, instruction.slots[0], lanes,
                                    Input<Parameters>{warp, instruction, Index + 1}...);
}

template <class Lane, class Result, class... Parameters>
auto indices_of(Result (Lane::*)(Parameters...) const) -> std::index_sequence_for<Parameters...>;

template <class Lane, bool Vectorised>
void run(Warp& warp, const Instruction& instruction, Mask lanes) {
  bind<Lane, Vectorised>(warp, instruction, lanes, &Lane::operator(),
                         decltype(indices_of(&Lane::operator())){});
}

}  // namespace detail

/// For common, cheap operations. It computes idle lanes too, whatever their registers hold.
template <class Lane>
[[nodiscard]] Handler vectorised(Lane /*lane*/) {
  return fastest<detail::run<Lane, true>>();
}

/// For the rest, which would cost more in compile time than vectors save.
template <class Lane>
[[nodiscard]] Handler lane_by_lane(Lane /*lane*/) {
  return detail::run<Lane, false>;
}

// These call `make` with a value of the C++ type that stands for a PTX type.

/// For operations that need no sign and no exact width.
template <class Make>
[[nodiscard]] Handler for_width(Type type, Make make) {
  return bytes_of(type) == 8 ? make(u64{}) : make(u32{});
}

/// Narrower integers must have been extended to 32 bits.
template <class Make>
[[nodiscard]] Handler for_integer(Type type, Make make) {
  if (bytes_of(type) == 8) return is_signed(type) ? make(s64{}) : make(u64{});
  return is_signed(type) ? make(s32{}) : make(u32{});
}

template <class Make>
[[nodiscard]] Handler for_float(Type type, Make make) {
  return type == Type::f64 ? make(double{}) : make(float{});
}

}  // namespace hotgraph::ptx
