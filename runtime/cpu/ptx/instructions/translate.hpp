#pragma once

#include <set>
#include <span>
#include <string_view>

#include "runtime/cpu/ptx/instructions/decoder.hpp"
#include "runtime/cpu/ptx/loader/function_builder.hpp"

namespace hotgraph::ptx {

/// Throws a `PtxError` that names the instruction and its source line.
[[nodiscard]] Translation translate(const Linker& linker, const Symbol& function);

[[nodiscard]] std::set<std::string_view> supported_opcodes();

// One table for each file of instructions.

[[nodiscard]] std::span<const Opcode> integer_opcodes();
[[nodiscard]] std::span<const Opcode> bit_opcodes();
[[nodiscard]] std::span<const Opcode> packed_integer_opcodes();
[[nodiscard]] std::span<const Opcode> float_opcodes();
[[nodiscard]] std::span<const Opcode> half_opcodes();
[[nodiscard]] std::span<const Opcode> comparison_opcodes();
[[nodiscard]] std::span<const Opcode> conversion_opcodes();
[[nodiscard]] std::span<const Opcode> movement_opcodes();
[[nodiscard]] std::span<const Opcode> atomic_opcodes();
[[nodiscard]] std::span<const Opcode> collective_opcodes();
[[nodiscard]] std::span<const Opcode> matrix_movement_opcodes();
[[nodiscard]] std::span<const Opcode> matrix_product_opcodes();
[[nodiscard]] std::span<const Opcode> memory_barrier_opcodes();
[[nodiscard]] std::span<const Opcode> texture_opcodes();
[[nodiscard]] std::span<const Opcode> control_opcodes();

}  // namespace hotgraph::ptx
