#include <bit>

#include "runtime/cpu/ptx/instructions/fragments.hpp"
#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/instructions/memory_operands.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"
#include "runtime/cpu/ptx/machine/memory.hpp"

// Fragments to and from memory: `wmma.load`, `wmma.store`, `ldmatrix` and `stmatrix`; and `movmatrix`.

namespace hotgraph::ptx {
namespace {

/// How a matrix lies in memory and in registers. It reaches its handler as a 64-bit constant.
struct alignas(u64) Transfer {
  Layout layout{};
  bool transposed{};  ///< The columns of `layout` are contiguous in memory, not its rows.
  bool stores{};
  u8 unused{};
};

Transfer transfer_of(const Warp& warp, const Instruction& instruction) {
  return std::bit_cast<Transfer>(*warp.row<u64>(instruction.slots[1]));
}

template <class T>
void move_element(std::byte* host, u64& element, bool stores) {
  if (stores) return store_to(host, static_cast<T>(element));
  element = load_from<T>(host);
}

/// Moves a lane's elements in the pieces that a GPU does, so that it needs the same alignment.
template <class T>
void access_tile(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(lanes);
  const auto [layout, transposed, stores, unused] = transfer_of(warp, instruction);
  const unsigned piece = transposed ? 1 : layout.run;
  const Access access{instruction.modes.space, static_cast<u8>(piece * sizeof(T)), stores};
  Matrix matrix = stores ? layout.gather(warp.exchange()) : Matrix{};
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const Slot base = instruction.slots[0];
    const u64 start =
        (instruction.modes.narrow_address ? warp.row<u32>(base)[lane] : warp.row<u64>(base)[lane]) +
        instruction.immediate;
    const u64 stride = warp.row<u32>(instruction.slots[2])[lane];
    for (unsigned index = 0; index < layout.rows * layout.columns / warp_size; index += piece) {
      const unsigned position = layout.position(lane, index);
      const unsigned row = position / layout.columns;
      const unsigned column = position % layout.columns;
      const u64 offset = transposed ? column * stride + row : row * stride + column;
      std::byte* const host = resolve(warp, lane, start + offset * sizeof(T), access);
      for (unsigned i = 0; i < piece; ++i)
        move_element<T>(host + i * sizeof(T), matrix[position + i], stores);
    }
  }
  if (!stores) layout.scatter(matrix, warp.exchange());
}

/// One, two or four matrices of 8 x 8 elements, one below the other.
Layout stacked_squares(unsigned count) {
  return Layout::of_b({.n = static_cast<u8>(8 * count), .k = 8}, Element::f16);
}

/// Lane `r` gives the address of row `r`.
void access_rows(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(lanes);
  const auto [layout, transposed, stores, unused] = transfer_of(warp, instruction);
  Pointers rows;
  resolve(warp, instruction, 8 * sizeof(u16), stores, all_lanes >> (warp_size - layout.rows), rows);
  Matrix matrix = stores ? layout.gather(warp.exchange()) : Matrix{};
  for (unsigned row = 0; row < layout.rows; ++row) {
    for (unsigned column = 0; column < 8; ++column) {
      const unsigned position = transposed ? row / 8 * 64 + column * 8 + row % 8 : row * 8 + column;
      move_element<u16>(rows[row] + column * sizeof(u16), matrix[position], stores);
    }
  }
  if (!stores) layout.scatter(matrix, warp.exchange());
}

/// The operands are the fragment and the address, or for a store the other way round.
void emit_transfer(Decoder& d, Handler handler, Transfer transfer, unsigned registers, Slot stride) {
  d.take_one({"sync"});
  d.take_one({"aligned"});
  const Layout layout = transfer.layout;
  const std::vector<Operand> fragment = fragment_operand(d, transfer.stores ? 1 : 0, registers);
  const Address address = decode_address(d, d.operand(transfer.stores ? 0 : 1), d.take_space());
  if (transfer.stores) stage(d, fragment, layout.element);
  emit_access(d, await_warp, address, {}, {d.constant(Type::b64, std::bit_cast<u64>(transfer)), stride})
      .then = handler;
  if (!transfer.stores) unstage(d, fragment, layout.element, layout.registers());
}

void decode_matrix_access(Decoder& d) {
  d.take_one({"m8n8"});
  const unsigned count = 1U << d.take_one({"x1", "x2", "x4"});
  emit_transfer(d, access_rows, {stacked_squares(count), d.take("trans"), d.is("stmatrix")}, count,
                d.constant(Type::u32, 0));
}

/// A type of A and B that `wmma` adds up in `sum`.
Element factor_for_sum(MatrixShape shape, Element sum) {
  if (sum == Element::f32) return shape.k == 8 ? Element::tf32 : Element::f16;
  if (sum == Element::int32) return Element::int8;
  if (sum == Element::f16 || sum == Element::f64) return sum;
  throw PtxError{"its shape is not supported for its type"};
}

void transpose_square(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  require_whole_warp(lanes);
  Matrix matrix = stacked_squares(1).gather(warp.exchange());
  for (unsigned row = 0; row < 8; ++row) {
    for (unsigned column = 0; column < row; ++column)
      std::swap(matrix[row * 8 + column], matrix[column * 8 + row]);
  }
  stacked_squares(1).scatter(matrix, warp.exchange());
}

void decode_movmatrix(Decoder& d) {
  for (const std::string_view modifier : {"sync", "aligned", "m8n8", "trans"}) d.take_one({modifier});
  stage(d, fragment_operand(d, 1, 1), Element::f16);
  d.emit(await_warp, {}, {}).then = transpose_square;
  unstage(d, fragment_operand(d, 0, 1), Element::f16, 1);
}

constexpr auto matrix_movement_table = std::to_array<Opcode>({
    {"ldmatrix", TypeSet{Type::b16}, decode_matrix_access},
    {"stmatrix", TypeSet{Type::b16}, decode_matrix_access},
    {"movmatrix", TypeSet{Type::b16}, decode_movmatrix},
});

}  // namespace

void decode_wmma_access(Decoder& d) {
  const bool stores = d.take_one({"load", "store"}) == 1;
  const std::size_t matrix = stores ? 2 + d.take_one({"d"}) : d.take_one({"a", "b", "c"});
  const bool by_columns = d.take_one({"row", "col"}) == 1;
  const MatrixShape written = take_shape(d);
  const MatrixShape shape = as_computed(written);
  const Element element = take_element(d);
  Transfer transfer{.stores = stores};
  unsigned registers = 0;
  if (matrix == 2) {
    require_wmma_shape(shape, factor_for_sum(shape, element));
    transfer.layout = Layout::of_c(shape, element);
    transfer.transposed = by_columns != is_transposed(written);
    registers = transfer.layout.registers();
  } else {
    require_wmma_shape(shape, element);
    const bool is_a = matrix == 0;
    transfer.layout =
        is_a != is_transposed(written) ? Layout::of_a(shape, element) : Layout::of_b(shape, element);
    transfer.transposed = by_columns == is_a;
    registers = wmma_registers(transfer.layout);
  }
  const Slot stride =
      d.operand_count() > 2
          ? d.source(2, Type::u32)
          : d.constant(Type::u32, transfer.transposed ? transfer.layout.rows : transfer.layout.columns);
  constexpr std::array<Handler, 4> by_size{access_tile<u8>, access_tile<u16>, access_tile<u32>,
                                           access_tile<u64>};
  emit_transfer(d, by_size.at(std::bit_width(bits_of(element) / 16)), transfer, registers, stride);
}

std::span<const Opcode> matrix_movement_opcodes() { return matrix_movement_table; }

}  // namespace hotgraph::ptx
