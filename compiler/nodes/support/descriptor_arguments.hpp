#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "compiler/nodes/support/descriptor_forms.hpp"
#include "compiler/nodes/support/texel_copies.hpp"

namespace hotgraph::nodes {

/// The textures, surfaces and tensor maps of one kernel node. Ops in front of the kernel fill those that have
/// storage of their own, and ops behind it copy written surfaces back. The ops are there whether or not the
/// present sizes need them, so that a resize can enable them in place.
class DescriptorArguments {
 public:
  /// What the arguments come to with the values as they are.
  struct Evaluated {
    std::vector<std::shared_ptr<const runtime::Descriptor>> descriptors;  ///< Null for an empty tensor map.
    std::vector<TexelCopy> inward;
    std::vector<TexelCopy> outward;
  };

  DescriptorArguments() = default;
  /// Adds the ops.
  DescriptorArguments(NodeBuilder& builder, std::vector<DescriptorSlot> slots);

  [[nodiscard]] bool has_copies() const { return ops_before_ > 0; }
  /// Those of the node's ops that lie between the copies.
  [[nodiscard]] std::span<runtime::Op> between(std::span<runtime::Op> ops) const {
    return ops.subspan(ops_before_, ops.size() - ops_before_ - ops_after_);
  }
  /// Makes the descriptors, or finds them again. Throws `PipelineError`.
  [[nodiscard]] Evaluated evaluate(const ir::Binding& binding) const;
  /// Puts them among the arguments of `kernel`, which is bound otherwise, and fills in the ops at either end.
  void bind(const ir::Binding& binding, const Evaluated& evaluated, runtime::Op& kernel) const;

 private:
  /// Whether the kernel may write the slot's elements in any way but through the slot itself.
  [[nodiscard]] bool has_other_writer(const ir::Binding& binding, const DescriptorSlot& slot) const;

  std::vector<DescriptorSlot> slots_;
  std::size_t ops_before_{};
  std::size_t ops_after_{};
  ir::KernelId inward_kernel_ = ir::none;
  ir::KernelId outward_kernel_ = ir::none;
};

}  // namespace hotgraph::nodes
