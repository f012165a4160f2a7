#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "compiler/merge/inline_kernel.hpp"
#include "runtime/api/ops.hpp"

namespace hotgraph::merge {

/// Proves that in a sequence of launches no thread touches a byte that another thread writes, so that each
/// can run through all of them without waiting. A thread is known by its `threadIdx` and `blockIdx`.
///
/// Offsets are computed exactly, where the kernel computes them modulo 2^32 at least. The two agree for an
/// access that stays in its allocation, as long as both are below 2 GiB, which is checked.
class OwnElementsProof {
 public:
  /// Returns the memory in which the launch may touch what is another thread's in an earlier one, or null.
  /// The launch must have the block size of those, and no indirect accesses. After a conflict, it is left
  /// out.
  [[nodiscard]] const runtime::Memory* add(const runtime::KernelOp& launch, const InlineKernel& kernel);

  /// The bytes that one instruction touches, over all threads.
  struct Region {
    std::int64_t begin{};
    std::int64_t end{};
    bool writes{};
    bool is_affine{};      ///< Otherwise any thread may touch any of it, and the rest is 0.
    std::int64_t first{};  ///< The address of the first thread's access.
    std::int64_t bytes{};
    std::array<std::int64_t, 3> thread_strides{};
    std::array<std::int64_t, 3> block_strides{};
    std::int64_t loop_stride{};  ///< Any multiple of it may be added.
    /// Of the global index along each axis: how many threads get there.
    std::array<std::int64_t, 3> extents{};

    friend auto operator<=>(const Region&, const Region&) = default;
  };

 private:
  [[nodiscard]] bool conflicts(const Region& region, Dim3 block) const;

  std::set<Region> regions_;
  std::int64_t longest_ = 0;
  std::vector<std::pair<Region, const runtime::Memory*>> added_;
};

}  // namespace hotgraph::merge
