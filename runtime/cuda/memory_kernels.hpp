#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/api/ops.hpp"
#include "runtime/cuda/context.hpp"

namespace hotgraph::cuda {

// The runtime has no compiler, so its own kernels are PTX.

inline constexpr unsigned loop_block_threads = 256;

/// A kernel `name(to, count, parameters...)` that runs `body` for every `i` below `count`, with any grid. The
/// body may use the registers `to`, `i` and the predicate `p`.
[[nodiscard]] std::string loop_kernel(std::string_view name, std::string_view parameters,
                                      std::string_view body);

/// Blocks of `loop_block_threads` for such a kernel.
[[nodiscard]] unsigned loop_blocks(std::uint64_t count);

/// Kernels for the work of memset and memcpy nodes, where those cannot be trusted or updated.
///
/// No graph gets a memset node. With driver 580, one that is switched off lets its neighbours run out of
/// order, and a 16-bit one that an update has grown writes another value from its second launch. A memcpy
/// node cannot move between pooled memory and any other, its placeholder's included.
class MemoryKernels {
 public:
  /// Needs the context current.
  explicit MemoryKernels(const std::shared_ptr<Context>& context);

  /// These overwrite `launch`, and reuse its storage. It holds no memory alive.
  void fill(const CUDA_MEMSET_NODE_PARAMS& fill, runtime::KernelOp& launch) const;
  void copy(const runtime::CopyOp& copy, runtime::KernelOp& launch) const;

 private:
  std::shared_ptr<runtime::Kernel> fill_;
  std::shared_ptr<runtime::Kernel> copy_;
};

}  // namespace hotgraph::cuda
