#include "compiler/bind/bind.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "compiler/bind/binding.hpp"
#include "compiler/bind/library_ops.hpp"
#include "compiler/bind/messages.hpp"
#include "hotgraph/array.hpp"
#include "runtime/support/diagnostics.hpp"
#include "runtime/support/overloaded.hpp"

namespace hotgraph::bind {
namespace {

void check_group(const Binding& binding, const plan::GroupWork& group) {
  if (!binding.enabled) return;
  const plan::Cells& cells = binding.plan.cells;
  for (const plan::CellId cell : group.bindings) (void)cells.value(cell);
  if (group.passes) {
    const auto& loop = std::get<dsl::ForNode>(binding.node.source->body);
    if (!cells.value(group.passes->step).scalar.as_bool())
      fail(loop.step->position, "the 'step' of a 'for' cannot be 0");
    if (const std::int64_t count = cells.value(group.passes->count).scalar.as_int();
        count > group.passes->limit) {
      fail(loop.limit->position, fmt::format("node '{}' needs {} passes, more than its 'limit' of {}",
                                             binding.node.path, count, group.passes->limit));
    }
  }
  for (const auto& [first, second] : group.swaps) {
    const Shape& a = cells.value(first.base()).shape;
    const Shape& b = cells.value(second.base()).shape;
    if (a == b) continue;
    fail(second.position(),
         fmt::format("'swap' needs like buffers, but '{}' has shape {} and '{}' has shape {}", first.text(),
                     to_string(a), second.text(), to_string(b)));
  }
}

void bind_event(const Binding& binding, const plan::EventWork& work, runtime::Op& op) {
  const std::shared_ptr<runtime::Event> event =
      binding.enabled ? binding.resources.event(work.event) : nullptr;
  op = work.records ? runtime::Op{runtime::RecordOp{event}, binding.enabled}
                    : runtime::Op{runtime::WaitOp{event}, binding.enabled};
}

/// From the node's buffers, since a disabled copy has no spans.
void mark_pooled_copies(const Binding& binding, std::span<runtime::Op> ops) {
  const auto is_pooled = [&](const plan::Operand& operand) {
    return binding.resources.memory(operand.reference.buffer)->pooled();
  };
  for (runtime::Op& op : ops) {
    if (auto* copy = std::get_if<runtime::CopyOp>(&op.work))
      copy->pooled = std::ranges::any_of(binding.node.operands, is_pooled);
  }
}

}  // namespace

void rethrow_with_node(const PipelineError& error, const plan::Node& node) {
  std::vector<Diagnostic> diagnostics = error.diagnostics();
  const std::string mention = fmt::format("node '{}'", node.path);
  for (Diagnostic& diagnostic : diagnostics) {
    const bool is_clear = diagnostic.line > 0 && node.owner == plan::none;
    if (!is_clear && diagnostic.message.find(mention) == std::string::npos)
      diagnostic.message += fmt::format(" (in {})", mention);
  }
  throw PipelineError(std::move(diagnostics));
}

runtime::Span Binding::span(std::uint32_t operand, const plan::Selection& selection) const {
  const std::size_t element = size_of(type(operand));
  return {memory(operand), static_cast<std::size_t>(selection.offset) * element,
          static_cast<std::size_t>(selection.reach()) * element};
}

const std::shared_ptr<runtime::Kernel>& Binding::kernel(plan::KernelId id) const {
  try {
    return resources.kernel(id);
  } catch (const PipelineError&) {
    throw;
  } catch (const InputError& error) {
    fail(node.source->position, error.message());
  }
}

runtime::KernelOp& blank_kernel_op(runtime::Op& op) {
  if (!std::holds_alternative<runtime::KernelOp>(op.work)) op.work.emplace<runtime::KernelOp>();
  release(op);
  return std::get<runtime::KernelOp>(op.work);
}

void release(runtime::Op& op) noexcept {
  op.enabled = false;
  auto* launch = std::get_if<runtime::KernelOp>(&op.work);
  if (launch == nullptr) {
    op.work = runtime::ChildOp{};
    return;
  }
  launch->arguments.clear();
  launch->accesses.clear();
  launch->handles.clear();
  *launch = {.arguments = std::move(launch->arguments),
             .accesses = std::move(launch->accesses),
             .handles = std::move(launch->handles)};
}

void store_scalar(const plan::Cells& cells, const plan::ScalarSlot& slot, std::byte* base) {
  if (slot.bits == 0) return convert_scalar(cells, slot, base + slot.offset);
  std::uint64_t number = 0;
  convert_scalar(cells, slot, reinterpret_cast<std::byte*>(&number));
  // The bits beyond the field must be zeros, or for a signed one copies of its sign.
  const ElementType type = slot.type.value_or(ElementType::u8);
  const bool is_signed = type == ElementType::i8 || type == ElementType::i16 || type == ElementType::i32 ||
                         type == ElementType::i64;
  const auto bit = [&](std::size_t k) { return (number >> k) & 1U; };
  for (std::size_t k = slot.bits; k < 8 * size_of(type); ++k) {
    if (bit(k) == (is_signed ? bit(slot.bits - 1U) : 0)) continue;
    fail(slot.value.position(), fmt::format("{} does not fit the {} bits of {}",
                                            to_string(cells.evaluate(slot.value)), slot.bits, slot.role));
  }
  for (std::size_t k = 0; k < slot.bits; ++k) {
    const std::size_t at = slot.first_bit + k;
    base[slot.offset + at / 8] |= static_cast<std::byte>(bit(k) << (at % 8));
  }
}

void convert_scalar(const plan::Cells& cells, const plan::ScalarSlot& slot, std::byte* to) {
  const Value value = cells.evaluate(slot.value);
  const bool fits = slot.type || value.as_float() == 0 || value.as_float() == 1;
  if (fits && store_element(slot.type.value_or(ElementType::u8), value, to)) return;
  const bool has_fraction =
      slot.type && is_integer(*slot.type) && !value.to_int() && std::abs(value.as_float()) < 0x1p63;
  fail(slot.value.position(), fmt::format("{} does not fit {}", to_string(value), slot.role),
       has_fraction ? "'//', floor, ceil and round give integers" : "");
}

void bind_node(const plan::Plan& plan, const plan::Node& node, Resources& resources,
               std::span<runtime::Op> ops, const runtime::OpNode* live) {
  try {
    const Binding binding{plan, node, resources, plan.is_enabled(node)};
    if (const std::size_t trades = node.trades.size(); trades > 0) {
      bind_trades(binding, ops);
      ops = ops.subspan(trades, ops.size() - 2 * trades);
      if (live != nullptr) live += trades;
    }
    std::visit(Overloaded{
                   [&](const plan::GroupWork& group) { check_group(binding, group); },
                   [&](const plan::EventWork& work) { bind_event(binding, work, ops[0]); },
                   [&](const plan::CallWork& work) {
                     work.is_capture ? bind_library(binding, ops[0], live)
                                     : bind_call(binding, work, ops, live);
                   },
                   [&](const plan::GemmWork&) { bind_library(binding, ops[0], live); },
                   [&](const plan::FftWork&) { bind_library(binding, ops[0], live); },
                   [&](const plan::CommunicationWork& work) { bind_communication(binding, work, ops, live); },
                   [&](const auto& work) { bind_work(binding, work, ops[0]); },
               },
               node.work);
    mark_pooled_copies(binding, ops);
  } catch (const PipelineError& error) {
    rethrow_with_node(error, node);
  }
}

std::int64_t ticket_of(const plan::Node& node) {
  // A hash rather than the node's number, so that it means the same before and after a reload.
  return static_cast<std::int64_t>(std::hash<std::string>{}(node.path) >> 1);
}

}  // namespace hotgraph::bind
