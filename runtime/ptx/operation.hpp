#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/ptx/types.hpp"

namespace hotgraph::ptx {

struct Operand {
  enum class Kind : std::uint8_t {
    name,         ///< `%r1`, `!p`, `%tid.x`, `table+4`
    number,       ///< `0f3F800000`
    address,      ///< `[%rd1+8]`, with the base as its one item
    coordinates,  ///< `[image, {x, y}]`, with the handle as its first item
    vector,       ///< `{a, b}`
    list,         ///< `(a, b)`
    pair,         ///< `d|p`
  };

  Kind kind{};
  std::string_view name{};
  std::string_view component{};  ///< The `x` of `%tid.x`.
  bool negated{};
  Literal literal{};
  std::uint64_t offset{};
  std::vector<Operand> items{};
};

/// One instruction, taken apart.
struct Operation {
  std::optional<Operand> guard{};
  std::string_view opcode{};
  std::vector<std::string_view> modifiers{};  ///< Without their dots.
  std::vector<Operand> operands{};
};

/// The opcode alone, which can be read even where the operands cannot.
[[nodiscard]] std::string_view opcode_of(std::string_view statement);

/// Throws `PtxError`.
[[nodiscard]] Operation parse_operation(std::string_view statement);

}  // namespace hotgraph::ptx
