#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "compiler/bind/binding.hpp"
#include "compiler/bind/library_ops.hpp"
#include "hotgraph/array.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::bind {
namespace {

/// A callback with the arguments of one node. It keeps the memory behind them alive.
class BoundCallback final : public runtime::HostFunction {
 public:
  std::shared_ptr<const Callback> callback;
  Call call;
  std::vector<std::shared_ptr<runtime::Memory>> memory;

  void run() const override { (*callback)(call); }

  [[nodiscard]] bool does_the_same_as(const BoundCallback& other) const {
    return callback == other.callback && memory == other.memory && call.node == other.call.node &&
           call.path == other.call.path && runtime::same_arguments(call, other.call);
  }
};

CallArgument evaluate_scalar(const Binding& binding, const plan::CallWork::Argument& argument) {
  const Value value = binding.plan.cells.evaluate(argument.formula);
  std::array<std::byte, 16> element{};
  if (argument.type && !store_element(*argument.type, value, element.data())) {
    fail(argument.formula.position(),
         fmt::format("{} does not fit a parameter of type {}", to_string(value), to_string(*argument.type)));
  }
  return {.text = argument.formula.expr->text, .value = value};
}

CallArgument buffer_argument(const Binding& binding, const plan::CallWork::Argument& argument,
                             const plan::Selection& selection, const runtime::Span& seen) {
  return {.text = argument.formula.expr->text,
          .is_buffer = true,
          .type = binding.type(argument.operand),
          .shape = selection.shape(),
          .bytes = {seen.address(), seen.bytes}};
}

runtime::Op staging_copy(const runtime::Span& from, MemoryKind from_kind, const runtime::Span& to,
                         MemoryKind to_kind) {
  if (from.bytes == 0) return {runtime::CopyOp{from_kind, to_kind}, false};
  return {runtime::CopyOp{from_kind, to_kind, from, to}, true};
}

std::string evaluate_path(const plan::Plan& plan, const plan::CallWork& work) {
  if (work.path == nullptr) return {};
  std::string text;
  auto hole = work.path_holes.begin();
  for (const dsl::TextTemplate::Part& part : work.path->parts) {
    text += part.text;
    if (part.hole) text += dsl::format_hole(part, plan.cells.evaluate(*hole++));
  }
  return (work.directory / text).string();
}

}  // namespace

runtime::LibraryWork evaluate(const Binding& binding, const plan::CallWork& work) {
  runtime::Capture capture{std::get<dsl::CaptureNode>(binding.node.source->body).function.text,
                           work.callable.callback,
                           {.node = binding.node.path}};
  for (const plan::CallWork::Argument& argument : work.args) {
    if (argument.operand == plan::none) {
      capture.call.args.push_back(evaluate_scalar(binding, argument));
      continue;
    }
    const plan::Selection selection = binding.select(argument.operand);
    const runtime::Span span = binding.span(argument.operand, selection);
    capture.memory.push_back(span.memory);
    capture.call.args.push_back(buffer_argument(binding, argument, selection, span));
  }
  return capture;
}

void bind_call(const Binding& binding, const plan::CallWork& work, std::span<runtime::Op> ops,
               const runtime::OpNode* live) {
  auto bound = std::make_shared<BoundCallback>();
  // The ops are: a copy in for each staged buffer, the call, and a copy out for each that it writes. Even
  // those are copied in, so that a callback that fails or writes only a part leaves the rest as it was.
  const auto call_at =
      static_cast<std::size_t>(std::ranges::count(work.args, true, &plan::CallWork::Argument::staged));
  std::size_t next_in = 0;
  std::size_t next_out = call_at + 1;
  for (std::size_t k = 0; k < work.args.size(); ++k) {
    const plan::CallWork::Argument& argument = work.args[k];
    if (argument.operand == plan::none) {
      if (binding.enabled) bound->call.args.push_back(evaluate_scalar(binding, argument));
      continue;
    }
    runtime::Span own;
    runtime::Span seen;
    if (binding.enabled) {
      const plan::Selection selection = binding.select(argument.operand);
      own = binding.span(argument.operand, selection);
      seen = argument.staged
                 ? runtime::Span{binding.resources.staging(binding.node.path, k, own.bytes), 0, own.bytes}
                 : own;
      bound->memory.push_back(seen.memory);
      bound->call.args.push_back(buffer_argument(binding, argument, selection, seen));
    }
    if (!argument.staged) continue;
    const MemoryKind kind = binding.memory(argument.operand)->kind();
    ops[next_in++] = staging_copy(own, kind, seen, MemoryKind::pinned);
    if (binding.node.operands[argument.operand].writes)
      ops[next_out++] = staging_copy(seen, MemoryKind::pinned, own, kind);
  }

  const bool takes_locks = work.callable.callback->signature().takes_locks;
  ops[call_at] = {runtime::HostOp{.takes_locks = takes_locks}, false};
  if (!binding.enabled) return;
  bound->callback = work.callable.callback;
  bound->call.node = binding.node.path;
  bound->call.path = evaluate_path(binding.plan, work);
  try {
    if (work.callable.vet) work.callable.vet(bound->call);
  } catch (const InputError& error) {
    fail(work.path != nullptr ? work.path->position : binding.node.source->position, error.message());
  }
  const auto* before = live == nullptr ? nullptr : std::get_if<runtime::HostOp>(&live[call_at].op.work);
  const auto* previous =
      before == nullptr ? nullptr : dynamic_cast<const BoundCallback*>(before->function.get());
  ops[call_at] = {previous != nullptr && bound->does_the_same_as(*previous)
                      ? *before
                      : runtime::HostOp{bound, takes_locks},
                  true};
}

}  // namespace hotgraph::bind
