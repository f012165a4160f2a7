#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "compiler/bind/binding.hpp"
#include "compiler/bind/regions.hpp"
#include "compiler/codegen/decisions.hpp"
#include "compiler/lower/builtin_kernels.hpp"
#include "hotgraph/array.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::bind {
namespace {

using Pattern = std::array<std::uint64_t, 2>;

std::int64_t word_bytes(ElementType type) { return static_cast<std::int64_t>(size_of(part_type(type))); }
std::int64_t words_in(const Region& region) {
  return region.selection.count * (is_complex(region.type) ? 2 : 1);
}

runtime::Span span_of(const Region& region) {
  const std::size_t element = size_of(region.type);
  return {region.memory, static_cast<std::size_t>(region.selection.offset) * element,
          static_cast<std::size_t>(region.selection.reach()) * element};
}

std::uint64_t address_of(const runtime::Span& span) {
  return reinterpret_cast<std::uintptr_t>(span.address());
}

/// Joins axes that lie end to end, since each axis costs the kernel a division.
lower::RegionLayout layout_of(const Region& region) {
  const std::int64_t words_each = is_complex(region.type) ? 2 : 1;
  lower::RegionLayout layout{
      .address = address_of(span_of(region)), .rank = 1, .extents = {words_each}, .strides = {1}};
  for (std::size_t axis = region.selection.rank; axis-- > 0;) {
    const std::int64_t stride = region.selection.strides[axis] * words_each;
    const auto inner = static_cast<std::size_t>(layout.rank - 1);
    if (stride == layout.extents[inner] * layout.strides[inner]) {
      layout.extents[inner] *= region.selection.extents[axis];
    } else {
      layout.extents[inner + 1] = region.selection.extents[axis];
      layout.strides[inner + 1] = stride;
      ++layout.rank;
    }
  }
  return layout;
}

template <class Arguments>
void launch_builtin(const std::shared_ptr<runtime::Kernel>& kernel, const Arguments& arguments,
                    std::initializer_list<runtime::KernelAccess> accesses, runtime::Op& op) {
  constexpr std::int64_t threads = 256;
  constexpr std::int64_t most_blocks = 8192;
  runtime::KernelOp& launch = blank_kernel_op(op);
  if (arguments.words == 0) return;
  op.enabled = true;
  launch.kernel = kernel;
  launch.block.x = threads;
  launch.grid.x =
      static_cast<std::uint32_t>(std::min((arguments.words + threads - 1) / threads, most_blocks));
  launch.arguments.resize(sizeof arguments);
  store_at(launch.arguments, 0, arguments);
  launch.accesses = accesses;
}

/// Empty for a disabled node, whose subscripts may be out of range.
Region region_of(const Binding& binding, std::uint32_t operand) {
  return {binding.memory(operand), binding.type(operand),
          binding.enabled ? binding.select(operand) : plan::select_all({0})};
}

Pattern evaluate_pattern(const Binding& binding, const plan::FillWork& work) {
  Pattern pattern{};
  if (!binding.enabled) return pattern;
  for (std::size_t part = 0; part < work.value.size(); ++part) {
    const Value value = binding.plan.cells.evaluate(work.value[part]);
    if (!store_element(part_type(binding.type(0)), value, reinterpret_cast<std::byte*>(&pattern[part]))) {
      fail(work.value[part].position(), fmt::format("{} does not fit '{}', which holds {}", to_string(value),
                                                    binding.reference(0).text(), to_string(binding.type(0))));
    }
  }
  if (!is_complex(binding.type(0))) pattern[1] = pattern[0];
  return pattern;
}

}  // namespace

void launch_region_copy(const std::shared_ptr<runtime::Kernel>& kernel, const Region& from, const Region& to,
                        runtime::Op& op) {
  const lower::CopyArguments arguments{layout_of(from), layout_of(to), words_in(from), word_bytes(from.type)};
  launch_builtin(kernel, arguments, {{span_of(from), false}, {span_of(to), true}}, op);
}

void bind_work(const Binding& binding, const plan::CopyWork& work, runtime::Op& op) {
  const Region from = region_of(binding, 0);
  const Region to = region_of(binding, 1);
  const plan::Reference& source = binding.reference(0);
  const plan::Reference& target = binding.reference(1);
  if (from.selection.count != to.selection.count) {
    fail(target.position(),
         fmt::format("memcpy needs equal counts, but '{}' has {} elements and '{}' has {}", source.text(),
                     from.selection.count, target.text(), to.selection.count));
  }
  if (source.buffer == target.buffer &&
      plan::overlap(from.selection, to.selection, binding.plan.shape_of(source.buffer))) {
    fail(target.position(),
         fmt::format("memcpy cannot copy '{}' to '{}': they overlap", source.text(), target.text()),
         "copy through a second buffer");
  }
  if (work.region_kernel != plan::none)
    return launch_region_copy(binding.kernel(work.region_kernel), from, to, op);

  runtime::CopyOp copy{from.memory->kind(), to.memory->kind()};
  op.enabled = from.selection.count > 0;
  if (op.enabled) {
    copy.from = span_of(from);
    copy.to = span_of(to);
  }
  op.work = std::move(copy);
}

void bind_work(const Binding& binding, const plan::FillWork& work, runtime::Op& op) {
  const Region to = region_of(binding, 0);
  const Pattern pattern = evaluate_pattern(binding, work);
  if (work.region_kernel != plan::none) {
    const lower::FillArguments arguments{layout_of(to), words_in(to), word_bytes(to.type), pattern};
    return launch_builtin(binding.kernel(work.region_kernel), arguments, {{span_of(to), true}}, op);
  }
  runtime::FillOp fill{to.memory->kind()};
  op.enabled = to.selection.count > 0;
  if (op.enabled)
    fill = {fill.kind, span_of(to), static_cast<std::uint32_t>(pattern[0]),
            static_cast<std::uint32_t>(size_of(to.type))};
  op.work = std::move(fill);
}

void bind_work(const Binding& binding, const plan::SwapWork& work, runtime::Op& op) {
  const Region first = region_of(binding, 0);
  const Region second = region_of(binding, 1);
  const runtime::Span passes{binding.resources.scratch(),
                             work.scratch_offset + offsetof(codegen::DecisionState, passes),
                             sizeof(std::int64_t)};
  const lower::SwapArguments arguments{
      address_of(span_of(first)), address_of(span_of(second)), words_in(first),
      word_bytes(first.type),     address_of(passes),          work.period};
  launch_builtin(binding.kernel(work.kernel), arguments,
                 {{span_of(first), true}, {span_of(second), true}, {passes, false}}, op);
}

void bind_trades(const Binding& binding, std::span<runtime::Op> ops) {
  const auto whole = [&](plan::BufferId buffer) {
    return Region{binding.resources.memory(buffer), binding.plan.buffers[buffer].type,
                  plan::select_all(binding.enabled ? binding.plan.shape_of(buffer) : Shape{0})};
  };
  for (std::size_t k = 0; k < binding.node.trades.size(); ++k) {
    const Region first = whole(binding.node.trades[k].first);
    const Region second = whole(binding.node.trades[k].second);
    const lower::SwapArguments arguments{address_of(span_of(first)), address_of(span_of(second)),
                                         words_in(first), word_bytes(first.type)};
    launch_builtin(binding.kernel(binding.node.trade_kernel), arguments,
                   {{span_of(first), true}, {span_of(second), true}}, ops[k]);
    ops[ops.size() - 1 - k] = ops[k];
  }
}

}  // namespace hotgraph::bind
