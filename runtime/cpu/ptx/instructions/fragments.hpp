#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/cpu/ptx/instructions/decoder.hpp"
#include "runtime/cpu/ptx/machine/warp.hpp"

// What the tensor-core instructions share. Their matrices are spread over the registers of a whole warp, and
// a lane's part is called a fragment. That is more registers than an `Instruction` has slots for, so they are
// first staged in `Exchange::fragments`, where the instruction then leaves its results.

namespace hotgraph::ptx {

enum class Element : std::uint8_t { f16, bf16, tf32, f32, f64, e4m3, e5m2, int4, uint4, int8, uint8, int32 };

[[nodiscard]] unsigned bits_of(Element element);
/// Takes the first modifier that names an element type.
[[nodiscard]] Element take_element(Decoder& decoder);

/// An `m` x `k` matrix A, times a `k` x `n` matrix B, plus an `m` x `n` matrix C.
struct MatrixShape {
  std::uint8_t m{};
  std::uint8_t n{};
  std::uint8_t k{};

  friend bool operator==(MatrixShape, MatrixShape) = default;
};

/// Takes a modifier such as `.m16n8k16`.
[[nodiscard]] MatrixShape take_shape(Decoder& decoder);

/// The bits of each element, row by row.
using Matrix = std::array<std::uint64_t, 1024>;

/// Which lane and register holds each element of a matrix. It is cut into tiles of eight rows. Four lanes
/// share a tile's row, and each has `run` neighbouring elements of it. A fragment goes through the tiles down
/// a band of rows, then across, then on to the next band.
struct Layout {
  Element element{};
  std::uint8_t rows{};
  std::uint8_t columns{};
  std::uint8_t run{};
  std::uint8_t band{};

  [[nodiscard]] static Layout of_a(MatrixShape shape, Element element);
  /// B is transposed, so that `k` runs along its rows as it does in A.
  [[nodiscard]] static Layout of_b(MatrixShape shape, Element element);
  [[nodiscard]] static Layout of_c(MatrixShape shape, Element element);

  [[nodiscard]] unsigned registers() const;
  /// Where in a `Matrix` the element `index` of a lane's fragment belongs.
  [[nodiscard]] unsigned position(unsigned lane, unsigned index) const;

  /// Reads the staged registers from `first` on.
  [[nodiscard]] Matrix gather(const Exchange& exchange, std::size_t first = 0) const;
  /// Writes the staged registers from the first on.
  void scatter(const Matrix& matrix, Exchange& exchange) const;
};

/// The operand at `index`, which must be a vector of `count` registers. One register needs no braces.
[[nodiscard]] std::vector<Operand> fragment_operand(Decoder& decoder, std::size_t index, std::size_t count);

/// Copies `registers` to the staged ones from `first` on.
void stage(Decoder& decoder, const std::vector<Operand>& registers, Element element, std::size_t first = 0);
/// Fills `registers` from the `count` staged ones, which repeat if there are more to fill.
void unstage(Decoder& decoder, const std::vector<Operand>& registers, Element element, std::size_t count);

/// Waits for the warp's other lanes, then runs `instruction.then`.
void await_warp(Warp& warp, const Instruction& instruction, Mask lanes);
/// Throws a `Fault` unless `lanes` are all 32.
void require_whole_warp(Mask lanes);

// `wmma` leaves its layouts to the hardware. These are an H100's.

/// Throws unless `wmma` has this shape for A and B of this type.
void require_wmma_shape(MatrixShape shape, Element element);
/// The hardware computes m8n32k16 as the transpose of m32n8k16, with A and B in each other's place.
[[nodiscard]] inline bool is_transposed(MatrixShape shape) { return shape.n > shape.m; }
[[nodiscard]] inline MatrixShape as_computed(MatrixShape shape) {
  return is_transposed(shape) ? MatrixShape{shape.n, shape.m, shape.k} : shape;
}
/// How many registers `wmma` names for A or B. For `f16` it is always eight, and the spare ones are copies.
[[nodiscard]] inline unsigned wmma_registers(Layout layout) {
  return layout.element == Element::f16 ? 8 : layout.registers();
}

/// `wmma.load` and `wmma.store`.
void decode_wmma_access(Decoder& decoder);

}  // namespace hotgraph::ptx
