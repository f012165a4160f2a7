#include "compiler/lower/communication.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/lower/builtin_kernels.hpp"
#include "compiler/lower/library_calls.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::lower {
namespace {

using MessageKind = runtime::Message::Kind;
using Reduction = runtime::Message::Reduction;
using runtime::ChannelKind;

MessageKind kind_of(std::string_view key) {
  if (key == "allreduce") return MessageKind::allreduce;
  if (key == "broadcast") return MessageKind::broadcast;
  return key == "allgather" ? MessageKind::allgather : MessageKind::exchange;
}

Reduction reduction_of(dsl::ReduceNode::Operation operation) {
  if (operation == dsl::ReduceNode::Operation::sum) return Reduction::sum;
  return operation == dsl::ReduceNode::Operation::min ? Reduction::min : Reduction::max;
}

void check_types(const NodeBuilder& builder, const plan::CommunicationWork& work) {
  if (work.kind == MessageKind::exchange) return;
  const plan::Reference& target = builder.reference(work.received);
  const ElementType type = builder.type_of(work.received);
  if (work.reduction != Reduction::sum && is_complex(type)) {
    fail(target.position(),
         fmt::format("'{}' holds {}, which has no least or greatest value", target.text(), to_string(type)));
  }
  if (builder.type_of(work.sent) != type) {
    fail(target.position(),
         fmt::format("allgather needs one type, but '{}' holds {} and '{}' holds {}",
                     builder.reference(work.sent).text(), to_string(builder.type_of(work.sent)),
                     target.text(), to_string(type)));
  }
}

}  // namespace

void lower_communication(NodeBuilder& builder, const dsl::CommunicationNode& node, const Catalog& catalog) {
  const dsl::Node& source = *builder.node().source;
  plan::CommunicationWork work{.channel = catalog.channel(),
                               .kind = kind_of(source.kind),
                               .reduction = reduction_of(node.operation),
                               .to = builder.use(node.to),
                               .from = builder.use(node.from)};
  if (node.sent) work.sent = builder.operand(*node.sent, false);
  if (node.received) work.received = builder.operand(*node.received, true);
  if (work.kind == MessageKind::allreduce || work.kind == MessageKind::broadcast) work.sent = work.received;
  check_types(builder, work);

  const ChannelKind kind = work.channel->kind();
  const bool is_in_body = plan::is_under_conditional(builder.plan(), builder.node());
  if (kind == ChannelKind::host && is_in_body) {
    fail(source.position,
         fmt::format(
             "node '{}' goes through MPI and host memory, which cannot stand in the body of a 'repeat', "
             "'while', 'if' or 'switch'",
             builder.node().path),
         host_loop_hint);
  }
  const auto is_managed = [&](const plan::Operand& operand) {
    return builder.plan().buffers[operand.reference.buffer].memory == MemoryKind::managed;
  };
  if (kind == ChannelKind::local && is_in_body && node.sent && node.received &&
      std::ranges::any_of(builder.node().operands, is_managed))
    work.region_kernel = builder.plan().add_kernel(builtin_kernel(Builtin::copy_region));
  if (kind == ChannelKind::stream) mark_operand_shapes(builder);
  builder.set(std::move(work), kind == ChannelKind::host ? 3 : 1);
}

}  // namespace hotgraph::lower
