#include "compiler/nodes/support/descriptor_arguments.hpp"

#include <algorithm>

#include "compiler/nodes/support/tensor_maps.hpp"
#include "compiler/nodes/support/textures.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

using effects::HandleKind;

std::shared_ptr<const runtime::Descriptor> make_descriptor(const ir::Binding& binding,
                                                           const DescriptorSlot& slot,
                                                           decltype(runtime::DescriptorRequest::what) what,
                                                           bool is_second = false) {
  const std::string& buffer =
      binding.plan.buffers[binding.plan.values[binding.reference(slot.operand).base()].buffer].name;
  try {
    return binding.resources.descriptor(binding.node.path, slot.offset + (is_second ? 1 : 0),
                                        {buffer, std::move(what)});
  } catch (const InputError& error) {
    fail(slot.position, error.message());
  }
}

void bind_texel_copies(const ir::Binding& binding, ir::KernelId kernel, TexelDirection direction,
                       std::span<const TexelCopy> copies, std::span<runtime::Op> ops) {
  for (runtime::Op& op : ops) {
    const std::size_t count = std::min(copies.size(), texel_copies_per_op);
    launch_texel_copies(binding.kernel(kernel), direction, copies.first(count), op);
    copies = copies.subspan(count);
  }
}

}  // namespace

DescriptorArguments::DescriptorArguments(NodeBuilder& builder, std::vector<DescriptorSlot> slots)
    : slots_(std::move(slots)) {
  const auto count = [&](HandleKind kind) {
    return static_cast<std::size_t>(std::ranges::count(slots_, kind, &DescriptorSlot::kind));
  };
  ops_before_ = (count(HandleKind::texture) + count(HandleKind::surface) + texel_copies_per_op - 1) /
                texel_copies_per_op;
  ops_after_ = (count(HandleKind::surface) + texel_copies_per_op - 1) / texel_copies_per_op;
  if (ops_before_ > 0)
    inward_kernel_ = builder.plan().add_kernel(texel_copy_kernel(TexelDirection::from_buffer));
  if (ops_after_ > 0)
    outward_kernel_ = builder.plan().add_kernel(texel_copy_kernel(TexelDirection::to_buffer));
  builder.node().op_count += static_cast<std::uint32_t>(ops_before_ + ops_after_);
}

bool DescriptorArguments::has_other_writer(const ir::Binding& binding, const DescriptorSlot& slot) const {
  if (binding.node.indirect == runtime::IndirectAccess::writes) return true;
  const ir::BufferId buffer = binding.reference(slot.operand).buffer;
  // A kernel reaches a buffer that is a variable by its name.
  const std::optional<ir::SideEffects::Resource> variables = binding.node.side_effects().resource;
  if (variables && variables->writes && binding.plan.buffers[buffer].module == variables->subject)
    return true;
  for (std::uint32_t other = 0; other < binding.node.operands.size(); ++other) {
    const ir::Operand& operand = binding.node.operands[other];
    if (other == slot.operand || !operand.writes || operand.reference.buffer != buffer) continue;
    // A surface's stores reach the buffer only after the kernel, too late for a fetch.
    const auto writer = std::ranges::find(slots_, other, &DescriptorSlot::operand);
    if (slot.kind == HandleKind::texture && writer != slots_.end() && writer->kind == HandleKind::surface)
      continue;
    if (operand.leaves_slice || binding.overlap(other, slot.operand)) return true;
  }
  return false;
}

DescriptorArguments::Evaluated DescriptorArguments::evaluate(const ir::Binding& binding) const {
  Evaluated evaluated;
  if (!binding.enabled) return evaluated;
  for (const DescriptorSlot& slot : slots_) {
    if (slot.kind == HandleKind::tensor_map) {
      runtime::TensorMapRequest map = evaluate_tensor_map(binding, slot);
      evaluated.descriptors.push_back(map.extents.empty() ? nullptr
                                                          : make_descriptor(binding, slot, std::move(map)));
      continue;
    }
    const bool is_written = binding.node.operands[slot.operand].writes;
    // Other stores of the same launch may or may not show in a fetch, and copying a whole surface back would
    // undo them.
    const bool is_contested = has_other_writer(binding, slot);
    const auto [request, places] = evaluate_texture(binding, slot, is_contested);
    const TexelCopy copy{
        places, make_descriptor(binding, slot, request),
        is_written && is_contested ? make_descriptor(binding, slot, request, true) : nullptr};
    evaluated.descriptors.push_back(copy.descriptor);
    if (!request.texels.memory) evaluated.inward.push_back(copy);
    if (is_written) evaluated.outward.push_back(copy);
  }
  return evaluated;
}

void DescriptorArguments::bind(const ir::Binding& binding, const Evaluated& evaluated,
                               runtime::Op& kernel) const {
  auto& launch = std::get<runtime::KernelOp>(kernel.work);
  for (std::size_t k = 0; kernel.enabled && k < slots_.size(); ++k) {
    const std::shared_ptr<const runtime::Descriptor>& descriptor = evaluated.descriptors[k];
    if (!descriptor) continue;
    const DescriptorSlot& slot = slots_[k];
    if (slot.kind == HandleKind::tensor_map) {
      ir::store_at(launch.arguments, slot.offset, descriptor->tensor_map);
    } else {
      ir::store_at(launch.arguments, slot.offset,
                   slot.kind == HandleKind::texture ? descriptor->texture : descriptor->surface);
    }
    launch.descriptors.push_back(descriptor);
  }
  const auto needed = [&](const std::vector<TexelCopy>& copies) {
    return std::span{copies}.first(kernel.enabled ? copies.size() : 0);
  };
  bind_texel_copies(binding, inward_kernel_, TexelDirection::from_buffer, needed(evaluated.inward),
                    binding.ops.first(ops_before_));
  bind_texel_copies(binding, outward_kernel_, TexelDirection::to_buffer, needed(evaluated.outward),
                    binding.ops.last(ops_after_));
}

}  // namespace hotgraph::nodes
