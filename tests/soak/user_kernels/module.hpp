#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Generated CUDA source. Given what its `Kernel` asks for, each kernel is free of races at any launch shape,
// and keeps its floats between about -1 and 1.
//
// A kernel writes `to`, and may read `to`, `from`, `other`, `total[0]` and `turn[0]`. If neither its grid,
// nor `n`, nor `w * h * d` exceeds `reach` threads, it stays within `4 * reach + slack` floats of each
// pointer.

namespace hotgraph::user_kernels {

inline constexpr int most_stride = 3;  ///< The least is 1.
inline constexpr int most_offset = 32;
inline constexpr int slack = 2 * most_offset;

/// How a kernel stands to the proofs that allow a merge.
enum class Role : std::uint8_t {
  own,           ///< Each thread touches its own elements.
  striding,      ///< The same in a grid-stride loop, so that they depend on the grid.
  idempotent,    ///< As `own`, and several threads may have one index.
  steered,       ///< As `own` while `offset` is 0 and `stride` is 1.
  nearly_own,    ///< As `own` but for one thing.
  plane,         ///< As `own`, with two axes.
  nearly_plane,  ///< The same but for one thing.
  volume,        ///< Three axes.
  block,         ///< The threads of a block or a warp work together.
  leaving,       ///< The same, after some of them have exited.
};

struct Kernel {
  std::string name{};
  Role role{};
  std::string source{};
  std::string arguments{};  ///< For YAML, with `{to}`, `{n}` and so on to fill in.
  int axes = 1;             ///< Of its launch. With 0, it takes a block of any shape in a grid of one axis.
  int most_threads = 512;   ///< In a block.
  bool is_wide{};           ///< Its pointers must be aligned to 16 bytes.
  bool may_alias{};         ///< An input may be exactly `to`. No other overlap with `to` is ever allowed.
  bool is_idempotent{};     ///< Several threads may have one index, unless an input is `to`.
  bool needs_shared{};      ///< Four bytes of dynamic shared memory for each thread.
};

struct Module {
  std::string options{};
  std::string prelude{};  ///< What the kernels share, including `__constant__ float table[4]`.
  std::vector<Kernel> kernels{};
};

inline constexpr int kernels_in_module = 22;

/// Every module has kernels of each role, and the same names as the others.
[[nodiscard]] Module make_module(unsigned seed);

}  // namespace hotgraph::user_kernels
