#include "runtime/cpu/ptx/instructions/fragments.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/cpu/ptx/instructions/lanes.hpp"

namespace hotgraph::ptx {
namespace {

/// A, B and C of a `wmma.mma` on `f16` have eight each.
constexpr std::size_t most_staged_registers = 24;
constexpr std::size_t slots_per_instruction = std::tuple_size_v<decltype(Instruction::slots)>;

Type register_type(Element element) { return element == Element::f64 ? Type::f64 : Type::b32; }
u8 elements_per_register(Element element) { return static_cast<u8>(std::max(1U, 32 / bits_of(element))); }
u8 band_of(MatrixShape shape) { return std::min<u8>(shape.m, 16); }

template <class T>
void stage_registers(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto& staged = warp.exchange().fragments;
  staged.resize(most_staged_registers);
  for (unsigned i = 0; i < instruction.used; ++i)
    copy_lanes(staged[instruction.immediate + i].data(), lanes, warp.row<T>(instruction.slots[i]));
}

template <class T>
void unstage_register(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto& staged = warp.exchange().fragments[instruction.immediate];
  write_lanes(warp.row<T>(instruction.slots[0]), lanes,
              [&staged](unsigned lane) { return static_cast<T>(staged[lane]); });
}

}  // namespace

unsigned bits_of(Element element) {
  constexpr std::array<u8, 12> bits{16, 16, 32, 32, 64, 8, 8, 4, 4, 8, 8, 32};
  return bits[static_cast<std::size_t>(element)];
}

Element take_element(Decoder& decoder) {
  const auto index =
      decoder.take_next({"f16", "bf16", "tf32", "f32", "f64", "e4m3", "e5m2", "s4", "u4", "s8", "u8", "s32"});
  if (!index) throw PtxError{"its type is missing or not supported"};
  return static_cast<Element>(*index);
}

MatrixShape take_shape(Decoder& decoder) {
  for (const u8 m : std::array<u8, 3>{8, 16, 32}) {
    for (const u8 n : std::array<u8, 3>{8, 16, 32}) {
      for (const u8 k : std::array<u8, 5>{4, 8, 16, 32, 64}) {
        if (decoder.take(fmt::format("m{}n{}k{}", m, n, k))) return {m, n, k};
      }
    }
  }
  throw PtxError{"its shape is missing or not supported"};
}

Layout Layout::of_a(MatrixShape shape, Element element) {
  return {element, shape.m, shape.k, elements_per_register(element), band_of(shape)};
}

Layout Layout::of_b(MatrixShape shape, Element element) {
  return {element, shape.n, shape.k, elements_per_register(element), 8};
}

Layout Layout::of_c(MatrixShape shape, Element element) {
  return {element, shape.m, shape.n, 2, band_of(shape)};
}

unsigned Layout::registers() const { return rows * columns / warp_size / elements_per_register(element); }

unsigned Layout::position(unsigned lane, unsigned index) const {
  const unsigned tile = index / run;
  const unsigned down = band / 8;
  const unsigned across = columns / (4 * run);
  const unsigned row = tile / (down * across) * band + tile % down * 8 + lane / 4;
  return row * columns + (tile / down % across * 4 + lane % 4) * run + index % run;
}

Matrix Layout::gather(const Exchange& exchange, std::size_t first) const {
  const unsigned bits = bits_of(element);
  const unsigned packed = elements_per_register(element);
  Matrix matrix;
  for (unsigned index = 0; index < registers() * packed; ++index) {
    const auto& row = exchange.fragments[first + index / packed];
    for (unsigned lane = 0; lane < warp_size; ++lane)
      matrix[position(lane, index)] = row[lane] >> (index % packed * bits) & ~u64{0} >> (64 - bits);
  }
  return matrix;
}

void Layout::scatter(const Matrix& matrix, Exchange& exchange) const {
  const unsigned bits = bits_of(element);
  const unsigned packed = elements_per_register(element);
  exchange.fragments.assign(most_staged_registers, {});
  for (unsigned index = 0; index < registers() * packed; ++index) {
    auto& row = exchange.fragments[index / packed];
    for (unsigned lane = 0; lane < warp_size; ++lane)
      row[lane] |= matrix[position(lane, index)] << (index % packed * bits);
  }
}

std::vector<Operand> fragment_operand(Decoder& decoder, std::size_t index, std::size_t count) {
  const Operand& operand = decoder.operand(index);
  std::vector<Operand> registers = operand.items;
  if (operand.kind != Operand::Kind::vector) registers = {operand};
  if (registers.size() != count) {
    throw PtxError{fmt::format("its operand {} should have {} register{}, not {}", index + 1, count,
                               count == 1 ? "" : "s", registers.size())};
  }
  return registers;
}

void stage(Decoder& decoder, const std::vector<Operand>& registers, Element element, std::size_t first) {
  const Type type = register_type(element);
  for (std::size_t start = 0; start < registers.size(); start += slots_per_instruction) {
    std::vector<Slot> slots;
    for (std::size_t i = start; i < std::min(start + slots_per_instruction, registers.size()); ++i) {
      // A literal is an `f32` in the register of a float, and plain bits in any other.
      const bool is_f32 = element == Element::f32 || element == Element::tf32;
      slots.push_back(decoder.source(registers[i], is_f32 ? Type::f32 : type));
    }
    decoder.emit(type == Type::f64 ? stage_registers<u64> : stage_registers<u32>, {}, slots).immediate =
        first + start;
  }
}

void unstage(Decoder& decoder, const std::vector<Operand>& registers, Element element, std::size_t count) {
  const Type type = register_type(element);
  for (std::size_t i = 0; i < registers.size(); ++i) {
    const Handler handler = type == Type::f64 ? unstage_register<u64> : unstage_register<u32>;
    decoder.emit(handler, {decoder.destination(registers[i], type)}, {}).immediate = i % count;
  }
}

void await_warp(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_lane(lanes, [&warp](unsigned lane) { warp.exchange().members[lane] = all_lanes; });
  warp.sync_lanes(lanes, instruction);
}

void require_whole_warp(Mask lanes) {
  if (lanes == all_lanes) return;
  throw Fault{first_lane(lanes),
              fmt::format("runs a matrix instruction in the lanes {:#010x} of its warp: all 32 must run it "
                          "together",
                          lanes)};
}

void require_wmma_shape(MatrixShape shape, Element element) {
  const bool is_usual = shape == MatrixShape{16, 16, 16} || as_computed(shape) == MatrixShape{32, 8, 16};
  const auto is = [element](auto... choices) { return ((element == choices) || ...); };
  if (is_usual && is(Element::f16, Element::bf16, Element::int8, Element::uint8)) return;
  if (shape == MatrixShape{16, 16, 8} && is(Element::tf32)) return;
  if (shape == MatrixShape{8, 8, 4} && is(Element::f64)) return;
  throw PtxError{"its shape is not supported for its type"};
}

}  // namespace hotgraph::ptx
