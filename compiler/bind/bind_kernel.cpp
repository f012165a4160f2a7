#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "compiler/bind/binding.hpp"
#include "compiler/bind/geometry.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::bind {
namespace {

std::uint32_t evaluate_shared(const Binding& binding, const plan::KernelWork& work) {
  if (!work.shared) return 0;
  const std::int64_t bytes = binding.plan.cells.evaluate_int(*work.shared);
  const std::size_t most = binding.resources.limits().shared_bytes_per_block;
  if (bytes < 0 || static_cast<std::size_t>(bytes) > most) {
    fail(work.shared->position(), fmt::format("'shared' is {} bytes, and must be from 0 to {}", bytes, most));
  }
  return static_cast<std::uint32_t>(bytes);
}

void store_pointer(const Binding& binding, const plan::PointerSlot& slot, runtime::KernelOp& launch) {
  const runtime::Span& span = launch.accesses[slot.operand].span;
  const plan::Reference& reference = binding.reference(slot.operand);
  if (span.bytes > 0 && span.bytes < slot.least_bytes) {
    fail(reference.position(), fmt::format("{} points to {} bytes, but '{}' has only {}", slot.role,
                                           slot.least_bytes, reference.text(), span.bytes));
  }
  if (span.bytes > 0 && (reinterpret_cast<std::uintptr_t>(span.address()) & (slot.alignment - 1)) != 0) {
    fail(reference.position(),
         fmt::format("{} must be aligned to {} bytes, but '{}' is not: it starts {} bytes into its buffer",
                     slot.role, slot.alignment, reference.text(), span.offset));
  }
  store_at(launch.arguments, slot.offset, span.address());
}

void allow_hidden_accesses(const Binding& binding, runtime::KernelOp& launch) {
  for (std::uint32_t k = 0; k < binding.node.operands.size(); ++k) {
    runtime::Span& span = launch.accesses[k].span;
    if (!binding.node.operands[k].leaves_slice) continue;
    span.offset = 0;
    span.bytes = span.memory->bytes();
  }
  launch.indirect = binding.node.indirect;
  if (launch.indirect != runtime::IndirectAccess::none) launch.buffers = binding.resources.all_memory();
}

}  // namespace

void bind_work(const Binding& binding, const plan::KernelWork& work, runtime::Op& op) {
  const plan::Cells& cells = binding.plan.cells;
  const std::shared_ptr<runtime::Kernel>& kernel = binding.kernel(work.kernel);
  const Dim3 cluster = evaluate_cluster(cells, work);
  const bool cooperative = work.cooperative && cells.evaluate(*work.cooperative).as_bool();
  constexpr std::int64_t far = std::numeric_limits<int>::max();
  const int priority =
      work.priority ? static_cast<int>(std::clamp(cells.evaluate_int(*work.priority), -far, far)) : 0;

  runtime::KernelOp& launch = blank_kernel_op(op);
  if (binding.enabled) {
    const Geometry geometry = evaluate_geometry(cells, work, cluster, binding.resources.limits());
    launch.grid = geometry.grid;
    launch.block = geometry.block;
    launch.shared_bytes = evaluate_shared(binding, work);
    for (std::uint32_t k = 0; k < binding.node.operands.size(); ++k) {
      launch.accesses.push_back({binding.span(k, binding.select(k)), binding.node.operands[k].writes});
    }
    launch.arguments.resize(work.argument_bytes);
    for (const plan::ScalarSlot& slot : work.scalars) store_scalar(cells, slot, launch.arguments.data());
    for (const plan::PointerSlot& slot : work.pointers) store_pointer(binding, slot, launch);
    allow_hidden_accesses(binding, launch);
    op.enabled = launch.grid.volume() > 0;
  }
  if (op.enabled) {
    if (const auto reason =
            kernel->refuse_launch(launch.grid, launch.block, launch.shared_bytes, cluster, cooperative)) {
      fail(binding.node.source->position,
           fmt::format("node '{}' cannot be launched: {}", binding.node.path, *reason));
    }
    launch.grid = grid_for_driver(work, launch.grid);
  } else {
    blank_kernel_op(op);
  }
  launch.kernel = kernel;
  launch.cluster = cluster;
  launch.cooperative = cooperative;
  launch.priority = priority;
}

}  // namespace hotgraph::bind
