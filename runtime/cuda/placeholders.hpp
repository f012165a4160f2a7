#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/api/ops.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/cuda/memory_kernels.hpp"

namespace hotgraph::cuda {

/// Dummy parameters for disabled nodes. CUDA requires valid parameters even there, and with these a node
/// keeps none of the user's memory or modules alive. Thread-safe.
class Placeholders {
 public:
  explicit Placeholders(std::shared_ptr<Context> context) : context_(std::move(context)) {}

  /// A dummy op that can later be updated in place to `op`, which must not be a fill. A host op gets no
  /// function. Its resources are created on first use, with the context current, and live as long as this
  /// object.
  [[nodiscard]] runtime::Op stand_in_for(const runtime::Op& op);

  /// The kernels that replace memset nodes and some memcpy nodes. They are loaded on first use too.
  [[nodiscard]] const MemoryKernels& memory_kernels();
  /// Likewise the one that precedes a deferred launch.
  [[nodiscard]] std::shared_ptr<runtime::Kernel> launch_setter();

 private:
  [[nodiscard]] std::shared_ptr<runtime::Kernel> empty_kernel();
  [[nodiscard]] runtime::Span scratch(MemoryKind kind, std::size_t offset);
  [[nodiscard]] std::shared_ptr<runtime::Event> dummy(std::shared_ptr<runtime::Event>& event);

  std::shared_ptr<Context> context_;
  std::mutex mutex_;
  std::shared_ptr<runtime::Kernel> empty_kernel_;
  std::shared_ptr<runtime::Kernel> launch_setter_;
  std::optional<MemoryKernels> memory_kernels_;
  std::array<std::shared_ptr<runtime::Memory>, 3> scratch_;
  std::shared_ptr<runtime::Event> never_awaited_;
  std::shared_ptr<runtime::Event> never_recorded_;
};

}  // namespace hotgraph::cuda
