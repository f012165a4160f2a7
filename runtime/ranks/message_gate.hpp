#pragma once

#include <memory>

#include "runtime/api/resources.hpp"
#include "runtime/cuda/context.hpp"

namespace hotgraph::ranks {

/// Keeps an NCCL message from leaving a rank behind a failed node, where peers would take stale data for
/// good. NCCL's kernels cannot be skipped, so a kernel before them traps. That ends all work in the CUDA
/// context. Both calls need the context current.
class MessageGate {
 public:
  explicit MessageGate(std::shared_ptr<cuda::Context> context);

  /// Enqueues the kernel. `fault_record` is the pinned `runtime::FaultRecord` that the graph's queue watches.
  void enqueue(const runtime::Memory& fault_record, CUstream stream) const;

 private:
  std::shared_ptr<cuda::Context> context_;
  std::shared_ptr<runtime::Kernel> kernel_;
};

}  // namespace hotgraph::ranks
