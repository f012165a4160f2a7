#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compiler/codegen/decisions.hpp"
#include "compiler/codegen/statements.hpp"

// One kernel in place of several, with the same results. First come statements over one number of elements,
// which each thread takes through its own elements in registers. Then comes a tail that one thread runs:
// maps of one element, and decisions.
//
// A kernel over rows is of another sort. A team of threads holds each row in its registers, and takes it
// through reductions along the last axis and the maps around them. It has no tail, and runs all its parts.

namespace hotgraph::codegen {

inline constexpr std::size_t most_fused_parts = 32;
inline constexpr std::size_t most_optional_arrays = 32;

struct FusedPart {
  enum class Kind : std::uint8_t { map, reduce, branch, choice, loop_step };
  static constexpr std::uint32_t no_array = ~0U;

  Kind kind{};
  TypedExpr value{};  ///< Its `expr` is null for a step that never tests.
  ElementType target{};
  Reduction operation{};
  Layout layout{};
  bool is_per_row{};  ///< For a map in a kernel over rows: whether it has one element for each row.
  LoopStep step{};
  std::span<const Input> inputs{};  ///< Those of its own kernel.
  /// For each input, the array that it stands for, or `no_array`. Empty in the tail.
  std::vector<std::uint32_t> arrays{};
};

struct FusionRequest {
  std::vector<FusedPart> parts{};
  std::size_t tail_start{};
  /// The memory that is taken element by element. One that is written is reached in no other way before
  /// the tail.
  std::vector<ElementType> arrays{};
  /// Arrays that are written before they are read. They take registers only from that statement on.
  std::vector<std::uint32_t> late_arrays{};
  /// Arrays that a launch may leave without memory. Then they start as zeros, and are not stored.
  std::vector<std::uint32_t> optional_arrays{};
  std::uint32_t lanes{};  ///< The `run_length` of each part that has one.
  bool tail_waits{};      ///< Whether the tail must follow the statements before it.
  /// Asks for the kernel that serves only masks with all of `FusedCall::lean_mask`. It has the same
  /// parameters, and no code to load or store the late arrays that are optional, which saves registers.
  /// Over rows, it asks for the kernel that serves only aligned rows that `are_dense`, and has few branches.
  bool is_lean{};
  bool is_over_rows{};
};

/// How to launch a fused kernel. Its parameters take 8 bytes each: a mask with a bit for each part that runs
/// and, from bit 32 on, for each optional array that has no memory; the address of `scratch_bytes` of device
/// memory that is zero at first, the number of elements, or of those in a row, and then the others of
/// `arguments`.
struct FusedCall {
  static constexpr std::uint32_t mask_argument = 0;
  static constexpr std::uint32_t scratch_argument = 1;
  static constexpr std::uint32_t count_argument = 2;

  /// An input of a part's own kernel, whose value an argument takes.
  struct Source {
    std::uint32_t argument{};
    std::uint32_t input{};
  };
  enum class Grid : std::uint8_t { one_thread, of_map, of_map_and_tail, of_reduce, of_rows };

  std::uint32_t arguments{};
  /// By part. The kernel can stand in for the parts only if those that run agree on each argument.
  std::vector<std::vector<Source>> sources{};
  std::vector<std::uint32_t> optional_arguments{};  ///< The addresses of the optional arrays.
  std::uint64_t lean_mask{};                        ///< 0 if a lean kernel would be no different.
  Grid grid{};
  std::uint32_t first_reduce{};   ///< For `of_rows`: the part whose own grid and block it takes.
  std::uint32_t rows_argument{};  ///< Likewise: the number of rows.
  /// Likewise: arguments, each with what it must be a multiple of for every row to be aligned.
  std::vector<std::pair<std::uint32_t, std::int64_t>> alignments{};
  ElementType widest{};
  std::size_t scratch_bytes{};

  /// Not for `of_rows`.
  [[nodiscard]] LaunchShape launch(std::int64_t count) const;
};

struct FusedKernel {
  std::string name{};
  std::string source{};
  FusedCall call{};
};

[[nodiscard]] FusedKernel generate_fused(const FusionRequest& request);

}  // namespace hotgraph::codegen
