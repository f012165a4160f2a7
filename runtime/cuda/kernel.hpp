#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/api/resources.hpp"
#include "runtime/cuda/context.hpp"

namespace hotgraph::cuda {

/// The cluster size that `function` was compiled with, or 1 x 1 x 1. Needs the context current.
[[nodiscard]] Dim3 compiled_cluster(Context& context, CUfunction function);

/// In the order of the parameters. Needs the context current, and the driver of CUDA 12.4.
[[nodiscard]] std::vector<runtime::ParameterSlot> parameters_of(Context& context, CUfunction function);

class Kernel final : public runtime::Kernel {
 public:
  /// `owner` keeps `function` loaded. Needs the context current.
  Kernel(std::shared_ptr<Context> context, CUfunction function,
         std::vector<runtime::ParameterSlot> parameters, std::shared_ptr<const void> owner,
         bool waits = false);

  [[nodiscard]] std::optional<std::string> refuse_launch(Dim3 grid, Dim3 block, std::size_t shared_bytes,
                                                         Dim3 cluster, bool cooperative) const override;

  [[nodiscard]] std::optional<KernelUsage> usage(Dim3 grid, Dim3 block,
                                                 std::size_t shared_bytes) const override;

  /// Raises `CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES` and allows non-portable cluster sizes, as far
  /// as a launch needs. It never lowers them, since other nodes share the function. Needs the context
  /// current.
  void allow(std::size_t shared_bytes, Dim3 cluster) const;

  /// Throws `InputError` when `cuFuncGetParamInfo` disagrees with our parameter layout. A driver older than
  /// 12.4 lacks that call. Needs the context current.
  void check_parameters() const;

  /// For a user's `CUfunction`, whose code we cannot read. Throws `InputError` when it may be
  /// `.blocksareclusters`, whose grid counts clusters. Needs the context current.
  void check_grid_counts_blocks() const;

  [[nodiscard]] CUcontext context() const { return context_->handle(); }
  [[nodiscard]] bool allows_programmatic_launch() const override { return waits_ && !has_compiled_cluster(); }
  [[nodiscard]] bool has_compiled_cluster() const { return compiled_cluster_ != Dim3{}; }
  [[nodiscard]] CUfunction function() const { return function_; }
  [[nodiscard]] const std::vector<runtime::ParameterSlot>& parameters() const { return parameters_; }

 private:
  using Refusal = std::optional<std::string>;

  [[nodiscard]] std::uint32_t attribute(CUfunction_attribute which) const;
  /// How many blocks a multiprocessor can hold.
  [[nodiscard]] std::uint64_t resident_blocks(Dim3 block, std::size_t shared_bytes) const;
  [[nodiscard]] Refusal refuse_cluster(Dim3 grid, Dim3 block, std::size_t shared_bytes, Dim3 cluster) const;
  [[nodiscard]] Refusal refuse_cooperative(Dim3 grid, Dim3 block, std::size_t shared_bytes) const;

  std::shared_ptr<Context> context_;
  std::shared_ptr<const void> owner_;
  CUfunction function_;
  bool waits_;
  std::vector<runtime::ParameterSlot> parameters_;
  std::uint32_t most_threads_;
  std::size_t static_shared_bytes_;
  Dim3 compiled_cluster_;

  mutable std::atomic<std::size_t> allowed_shared_bytes_;
  mutable std::atomic<bool> allows_large_clusters_ = false;
};

}  // namespace hotgraph::cuda
