#include "compiler/nodes/support/messages.hpp"

#include <fmt/core.h>

#include <array>

#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

using runtime::Message;

class MessageReader {
 public:
  MessageReader(const ir::Plan& plan, const ir::Node& node)
      : plan_(plan), node_(node), work_(*node.work_as<CommunicationWork>()) {}

  [[nodiscard]] Message read() const {
    Message message{work_.kind, work_.reduction};
    if (work_.kind == Message::Kind::exchange) {
      message.sent = part_with_peer(work_.sent, work_.to);
      message.received = part_with_peer(work_.received, work_.from);
      check_exchange(message);
      return message;
    }
    message.sent = part(work_.sent);
    message.received = part(work_.received);
    if (work_.kind == Message::Kind::broadcast) message.received.peer = root();
    if (work_.kind == Message::Kind::allgather) check_allgather(message);
    return message;
  }

 private:
  [[nodiscard]] const ir::Reference& reference(std::uint32_t operand) const {
    return node_.operands[operand].reference;
  }
  [[nodiscard]] ir::Selection select(std::uint32_t operand) const {
    return ir::select(plan_.values, reference(operand));
  }
  [[nodiscard]] Message::Part part(std::uint32_t operand) const {
    return {plan_.type_of(node_.operands[operand]), select(operand).count};
  }
  [[nodiscard]] bool is_rank(std::int64_t number) const {
    return 0 <= number && number < work_.channel->ranks();
  }

  /// A part whose peer is out of range is skipped, so its slice may be out of range too.
  [[nodiscard]] Message::Part part_with_peer(std::uint32_t operand,
                                             const std::optional<ir::Formula>& formula) const {
    const std::int64_t peer = formula ? plan_.values.evaluate_int(*formula) : -1;
    if (!is_rank(peer)) return {};
    Message::Part found = part(operand);
    found.peer = static_cast<int>(peer);
    return found;
  }

  [[nodiscard]] int root() const {
    const std::int64_t number = work_.from ? plan_.values.evaluate_int(*work_.from) : 0;
    if (!is_rank(number)) {
      fail(work_.from->position(),
           fmt::format("the 'root' is {}, but the last rank is {}", number, work_.channel->ranks() - 1));
    }
    return static_cast<int>(number);
  }

  void require_apart(std::string hint) const {
    const ir::Reference& sent = reference(work_.sent);
    const ir::Reference& received = reference(work_.received);
    if (!ir::overlap(plan_.values, sent, select(work_.sent), received, select(work_.received))) return;
    fail(received.position(),
         fmt::format("{} cannot send '{}' and receive '{}': they overlap", node_.source->kind->key(),
                     sent.text(), received.text()),
         std::move(hint));
  }

  void check_exchange(const Message& message) const {
    if (message.sent.peer >= 0 && message.received.peer >= 0) require_apart("receive into a second buffer");
    const int rank = work_.channel->rank();
    if ((message.sent.peer == rank || message.received.peer == rank) && message.sent != message.received) {
      fail(node_.source->position,
           fmt::format("what a rank sends to itself, the same node must receive, but rank {} {}", rank,
                       describe_message(message)));
    }
  }

  void check_allgather(const Message& message) const {
    const int ranks = work_.channel->ranks();
    if (message.received.count != message.sent.count * ranks) {
      fail(
          reference(work_.received).position(),
          fmt::format("allgather needs {} elements in '{}', which is {} for each of {} rank{}, but it has {}",
                      message.sent.count * ranks, reference(work_.received).text(), message.sent.count, ranks,
                      ranks == 1 ? "" : "s", message.received.count));
    }
    if (select(work_.sent).offset !=
        select(work_.received).offset + work_.channel->rank() * message.sent.count)
      require_apart("'from' may be this rank's own part of 'to', and no other");
  }

  const ir::Plan& plan_;
  const ir::Node& node_;
  const CommunicationWork& work_;
};

std::string amount(const Message::Part& part) {
  return fmt::format("{} {}", part.count, to_string(part.type));
}

}  // namespace

Message evaluate_message(const ir::Plan& plan, const ir::Node& node) {
  return MessageReader{plan, node}.read();
}

std::string describe_message(const Message& message) {
  if (message.kind == Message::Kind::allreduce) {
    constexpr std::array names{"sum", "min", "max"};
    return fmt::format("takes the {} of {}", names.at(static_cast<std::size_t>(message.reduction)),
                       amount(message.sent));
  }
  if (message.kind == Message::Kind::broadcast)
    return fmt::format("broadcasts {} from rank {}", amount(message.sent), message.received.peer);
  if (message.kind == Message::Kind::allgather)
    return fmt::format("gathers {} from each", amount(message.sent));
  std::string text;
  if (message.sent.peer >= 0)
    text = fmt::format("sends {} to rank {}", amount(message.sent), message.sent.peer);
  if (message.received.peer >= 0) {
    text += fmt::format("{}receives {} from rank {}", text.empty() ? "" : " and ", amount(message.received),
                        message.received.peer);
  }
  return text;
}

}  // namespace hotgraph::nodes
