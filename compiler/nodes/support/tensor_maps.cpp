#include "compiler/nodes/support/tensor_maps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

constexpr std::uint32_t most_tensor_axes = 5;
constexpr std::int64_t largest_box_extent = 256;
constexpr std::int64_t largest_tensor_extent = std::int64_t{1} << 32;
constexpr std::size_t tma_alignment = 16;

std::uint32_t evaluate_byte_choice(const ir::ValueGraph& values, const char* key,
                                   const std::optional<ir::Formula>& formula,
                                   const std::array<std::int64_t, 4>& choices) {
  const std::int64_t bytes = formula ? values.evaluate_int(*formula) : 0;
  if (std::ranges::count(choices, bytes) == 0)
    fail(formula->position(),
         fmt::format("'{}' is {}, and must be one of {} bytes", key, bytes, fmt::join(choices, ", ")));
  return static_cast<std::uint32_t>(bytes);
}

void evaluate_box(const ir::Binding& binding, const DescriptorSlot& slot, runtime::TensorMapRequest& map) {
  std::size_t bytes = size_of(map.type);
  for (const ir::Formula& formula : slot.box) {
    const std::int64_t extent = binding.plan.values.evaluate_int(formula);
    if (extent < 1 || extent > largest_box_extent)
      fail(formula.position(),
           fmt::format("an axis of 'box' is {}, and must be from 1 to {}", extent, largest_box_extent));
    map.box.insert(map.box.begin(), static_cast<std::uint32_t>(extent));
    bytes *= map.box.front();
  }
  const std::size_t row_bytes = map.box.front() * size_of(map.type);
  const Position& row = slot.box.back().position();
  if (row_bytes % tma_alignment != 0)
    fail(row, fmt::format("the last axis of 'box' is {} bytes, and must be a multiple of {}", row_bytes,
                          tma_alignment));
  if (map.swizzle != 0 && row_bytes > map.swizzle) {
    fail(row,
         fmt::format("the last axis of 'box' is {} bytes, more than the {} of 'swizzle'", row_bytes,
                     map.swizzle),
         "'box' follows the buffer's axes, so its last is CUDA's boxDim[0]");
  }
  if (const std::size_t most = binding.resources.limits().shared_bytes_per_block; bytes > most)
    fail(slot.box.front().position(),
         fmt::format("'box' is {} bytes, more than the {} of a block's shared memory", bytes, most));
}

}  // namespace

runtime::TensorMapRequest evaluate_tensor_map(const ir::Binding& binding, const DescriptorSlot& slot) {
  const ir::ValueGraph& values = binding.plan.values;
  const ir::Selection selection = binding.select(slot.operand);
  const ir::Reference& reference = binding.reference(slot.operand);
  const auto refuse = [&](const std::string& problem, std::string hint = {}) {
    fail(reference.position(), fmt::format("'{}' cannot have a tensor map: {}", reference.text(), problem),
         std::move(hint));
  };
  runtime::TensorMapRequest map{
      .elements = binding.span(slot.operand, selection),
      .type = binding.type(slot.operand),
      .swizzle = evaluate_byte_choice(values, "swizzle", slot.swizzle, {0, 32, 64, 128}),
      .l2_promotion = evaluate_byte_choice(values, "l2_promotion", slot.l2_promotion, {0, 64, 128, 256})};
  if (selection.rank < 1 || selection.rank > most_tensor_axes)
    refuse(fmt::format("it has {} axes, and may have 1 to {}", selection.rank, most_tensor_axes));
  if (size_of(map.type) > sizeof(std::uint64_t)) refuse("its elements are larger than 8 bytes");
  if (slot.box.size() != selection.rank) {
    fail(slot.position, fmt::format("'box' needs a size for each axis of '{}', which has {}",
                                    reference.text(), selection.rank));
  }
  evaluate_box(binding, slot, map);
  if (selection.count == 0) return map;

  if (reinterpret_cast<std::uintptr_t>(map.elements.address()) % tma_alignment != 0)
    refuse(fmt::format("its address is not a multiple of {} bytes", tma_alignment));
  if (selection.strides[selection.rank - 1] != 1) refuse("the elements of its last axis lie apart");
  for (std::uint32_t axis = selection.rank; axis-- > 0;) {
    if (selection.extents[axis] > largest_tensor_extent) refuse("an axis has more than 2^32 elements");
    map.extents.push_back(static_cast<std::uint64_t>(selection.extents[axis]));
    if (axis + 1 == selection.rank) continue;
    map.strides.push_back(static_cast<std::uint64_t>(selection.strides[axis]) * size_of(map.type));
    if (map.strides.back() % tma_alignment != 0) {
      refuse(fmt::format("its rows are {} bytes apart, which is not a multiple of {}", map.strides.back(),
                         tma_alignment),
             "pad the buffer's last axis, and pass a region such as `x[:, 0:n]`");
    }
  }
  return map;
}

}  // namespace hotgraph::nodes
