#pragma once

#include <memory>

#include "runtime/api/ops.hpp"
#include "runtime/cuda/context.hpp"

// A deferred kernel op is two nodes. The second is device-updatable. The first, the *setter*, gives it the
// grid and all the arguments of the op's `LaunchRecord`, or switches it off. It does so at every launch, so
// it never matters which of the host's and the device's earlier changes the driver has kept.

namespace hotgraph::cuda {

struct DeferredNodes {
  CUgraphNode setter{};
  CUgraphDeviceNode target{};
};

[[nodiscard]] inline bool is_deferred(const runtime::Op& op) {
  const auto* kernel = std::get_if<runtime::KernelOp>(&op.work);
  return kernel != nullptr && kernel->is_deferred;
}

/// Needs the context current.
[[nodiscard]] std::shared_ptr<runtime::Kernel> load_launch_setter(const std::shared_ptr<Context>& context);

/// The launch of `setter` for a deferred op, which may be disabled.
[[nodiscard]] runtime::KernelOp setter_launch(std::shared_ptr<runtime::Kernel> setter,
                                              CUgraphDeviceNode target, const runtime::Op& op);

}  // namespace hotgraph::cuda
