#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "runtime/api/ops.hpp"
#include "runtime/cuda/context.hpp"

namespace hotgraph::cuda {

struct RecordParams {
  CUevent event{};
};
struct WaitParams {
  CUevent event{};
};

/// The driver's parameters for one node. A memset is only ever run on a stream: see `MemoryKernels`.
using NodeParams = std::variant<CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS,
                                CUDA_HOST_NODE_PARAMS, RecordParams, WaitParams>;

/// Turns ops into the driver's node parameters. It reuses its buffers, so a result is valid only until the
/// next call or until its op changes.
class Translator {
 public:
  explicit Translator(Context& context) : context_(context) {}

  /// `op` is an enabled leaf, and `host_call` the user data for a host op. `handles` is indexed by op.
  /// Needs the context current.
  [[nodiscard]] NodeParams translate(const std::string& name, const runtime::Op& op, void* host_call,
                                     std::span<const CUgraphConditionalHandle> handles);
  /// Skips the checks, for an op that passed `translate` and has changed only in its argument values.
  [[nodiscard]] CUDA_KERNEL_NODE_PARAMS translate_checked(const runtime::KernelOp& op,
                                                          std::span<const CUgraphConditionalHandle> handles);

 private:
  [[nodiscard]] CUDA_KERNEL_NODE_PARAMS translate_kernel(const std::string& name, const runtime::KernelOp& op,
                                                         std::span<const CUgraphConditionalHandle> handles);

  Context& context_;
  std::vector<std::byte> arguments_;
  std::vector<void*> pointers_;
};

[[nodiscard]] CUDA_MEMSET_NODE_PARAMS fill_params(const runtime::FillOp& op);

/// The op's launch attributes that differ from the defaults. An update cannot change them.
[[nodiscard]] std::vector<CUlaunchAttribute> launch_attributes(const runtime::KernelOp& op);

[[nodiscard]] CUresult add_node(const Context& context, CUgraphNode& node, CUgraph graph,
                                std::span<const CUgraphNode> dependencies, const NodeParams& params);
/// `cuGraph*NodeSetParams`: changes the `CUgraph`, and not any `CUgraphExec`.
[[nodiscard]] CUresult set_in_template(const Context& context, CUgraphNode node, const NodeParams& params);
[[nodiscard]] CUresult set_in_executable(const Context& context, CUgraphExec exec, CUgraphNode node,
                                         const NodeParams& params);

}  // namespace hotgraph::cuda
