#include "compiler/bind/binding.hpp"
#include "compiler/bind/messages.hpp"
#include "compiler/bind/regions.hpp"
#include "compiler/lower/communication.hpp"
#include "runtime/api/library.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::bind {
namespace {

using runtime::Message;
using runtime::Span;

/// A message with its memory. A part without elements has an empty span.
struct Delivery {
  std::shared_ptr<const runtime::Channel> channel;
  Message message{};
  Span sent{};
  Span received{};

  [[nodiscard]] bool is_idle() const { return sent.bytes == 0 && received.bytes == 0; }
  void carry(const std::string& node, Stream stream) const {
    channel->carry(node, message, sent.memory ? sent.address() : nullptr,
                   received.memory ? received.address() : nullptr, stream);
  }
  friend bool operator==(const Delivery&, const Delivery&) = default;
};

struct HostDelivery final : runtime::HostFunction {
  explicit HostDelivery(Delivery given) : delivery(std::move(given)) {}
  void run() const override { delivery.carry({}, {}); }

  Delivery delivery;
};

Delivery evaluate_delivery(const Binding& binding, const plan::CommunicationWork& work) {
  if (!binding.enabled) return {work.channel};
  const Message message = evaluate_message(binding.plan, binding.node);
  const auto span = [&](std::uint32_t operand, const Message::Part& part) {
    return part.count == 0 ? Span{} : binding.span(operand, binding.select(operand));
  };
  return {work.channel, message, span(work.sent, message.sent), span(work.received, message.received)};
}

MemoryKind kind_of(const Binding& binding, std::uint32_t operand) {
  return operand == plan::none ? MemoryKind::device : binding.memory(operand)->kind();
}

runtime::Op copy(const Span& from, MemoryKind from_kind, const Span& to, MemoryKind to_kind) {
  if (from.bytes == 0 || to.bytes == 0 || from == to) return {runtime::CopyOp{from_kind, to_kind}, false};
  return {runtime::CopyOp{from_kind, to_kind, from, to}, true};
}

void bind_local(const Binding& binding, const plan::CommunicationWork& work, const Delivery& delivery,
                runtime::Op& op) {
  if (work.region_kernel != plan::none) {
    const auto region = [&](std::uint32_t operand) {
      return Region{binding.memory(operand), binding.type(operand),
                    delivery.sent == delivery.received ? plan::select_all({0}) : binding.select(operand)};
    };
    return launch_region_copy(binding.kernel(work.region_kernel), region(work.sent), region(work.received),
                              op);
  }
  const bool may_copy = binding.node.operands.size() == 2;
  op = copy(delivery.sent, kind_of(binding, may_copy ? work.sent : plan::none), delivery.received,
            kind_of(binding, may_copy ? work.received : plan::none));
}

void bind_staged(const Binding& binding, const plan::CommunicationWork& work, const Delivery& delivery,
                 std::span<runtime::Op> ops, const runtime::OpNode* live) {
  const auto stage = [&](std::uint32_t operand, const Span& own) {
    return own.bytes == 0
               ? Span{}
               : Span{binding.resources.staging(binding.node.path, operand, own.bytes), 0, own.bytes};
  };
  Delivery staged{work.channel, delivery.message, stage(work.sent, delivery.sent),
                  stage(work.received, delivery.received)};
  const bool is_broadcast = work.kind == Message::Kind::broadcast;
  const bool is_root = delivery.message.received.peer == work.channel->rank();
  ops[0] = copy(is_broadcast && !is_root ? Span{} : delivery.sent, kind_of(binding, work.sent), staged.sent,
                MemoryKind::pinned);
  ops[2] = copy(staged.received, MemoryKind::pinned, is_broadcast && is_root ? Span{} : delivery.received,
                kind_of(binding, work.received));

  const auto* before = live == nullptr ? nullptr : std::get_if<runtime::HostOp>(&live[1].op.work);
  const auto* previous =
      before == nullptr ? nullptr : dynamic_cast<const HostDelivery*>(before->function.get());
  if (delivery.is_idle()) {
    ops[1] = {runtime::HostOp{}, false};
  } else if (previous != nullptr && previous->delivery == staged) {
    ops[1] = {*before, true};
  } else {
    ops[1] = {runtime::HostOp{std::make_shared<HostDelivery>(std::move(staged))}, true};
  }
}

/// Its call says all that the function does, so that two can be compared.
runtime::Capture capture_of(const Binding& binding, const Delivery& delivery) {
  const auto record = [delivery, faults = binding.resources.fault_record()](const Call& call) {
    delivery.channel->guard(*faults, call.stream);
    delivery.carry(call.node, call.stream);
  };
  runtime::Capture capture{"NCCL",
                           std::make_shared<const Callback>(CallSignature{}, record),
                           {.node = binding.node.path, .args = {{.text = describe(delivery.message)}}}};
  capture.has_spare_events = true;
  for (const Span& span : {delivery.sent, delivery.received}) {
    if (!span.memory) continue;
    capture.call.args.push_back({.is_buffer = true, .bytes = {span.address(), span.bytes}});
    capture.memory.push_back(span.memory);
  }
  return capture;
}

void bind_captured(const Binding& binding, const Delivery& delivery, runtime::Op& op,
                   const runtime::OpNode* live) {
  const auto* old = live == nullptr ? nullptr : std::get_if<runtime::LibraryOp>(&live->op.work);
  const std::shared_ptr<const runtime::LibraryCall> before = old == nullptr ? nullptr : old->call;
  runtime::LibraryRequest request{.node = binding.node.path,
                                  .under_conditional = plan::is_under_conditional(binding.plan, binding.node),
                                  .replaces = before.get()};
  delivery.channel->connect();
  // Recording a message waits for its peers, so a node that does not run is never recorded in advance.
  bool stands = before && delivery.is_idle();
  if (!delivery.is_idle()) {
    const auto& capture = request.work.emplace<runtime::Capture>(capture_of(binding, delivery));
    const auto* previous = before ? std::get_if<runtime::Capture>(&before->work()) : nullptr;
    stands = previous != nullptr && previous->memory == capture.memory &&
             runtime::same_arguments(previous->call, capture.call);
  }
  try {
    op = {runtime::LibraryOp{stands ? before : binding.resources.prepare(request)}, !delivery.is_idle()};
  } catch (const InputError& error) {
    fail(binding.node.source->position, error.message(),
         request.under_conditional ? lower::host_loop_hint : "");
  }
}

}  // namespace

void bind_communication(const Binding& binding, const plan::CommunicationWork& work,
                        std::span<runtime::Op> ops, const runtime::OpNode* live) {
  const Delivery delivery = evaluate_delivery(binding, work);
  switch (work.channel->kind()) {
    case runtime::ChannelKind::local:
      return bind_local(binding, work, delivery, ops[0]);
    case runtime::ChannelKind::host:
      return bind_staged(binding, work, delivery, ops, live);
    case runtime::ChannelKind::stream:
      return bind_captured(binding, delivery, ops[0], live);
  }
}

}  // namespace hotgraph::bind
