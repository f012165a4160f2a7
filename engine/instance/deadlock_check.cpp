#include "engine/instance/deadlock_check.hpp"

#include <fmt/core.h>

#include "compiler/nodes/support/messages.hpp"

namespace hotgraph::detail {
namespace {

using runtime::Message;

class DeadlockCheck {
 public:
  explicit DeadlockCheck(const std::vector<std::vector<NodeMessage>>& ranks)
      : left_(ranks), count_(static_cast<int>(ranks.size())), next_(ranks.size()) {}

  std::optional<Mismatch> run() {
    for (bool moved = true; moved;) {
      moved = pass_collective();
      for (int rank = 0; rank < count_; ++rank) moved |= pass_exchange(rank);
    }
    // A send or a receive names its partner, so it makes the clearer complaint.
    for (int rank = 0; rank < count_; ++rank) {
      if (const Message* message = exchange_of(rank))
        return blame(rank, message->sent.peer >= 0 ? message->sent.peer : message->received.peer);
    }
    for (int rank = 0; rank < count_; ++rank) {
      if (current(rank) != nullptr) return blame(rank, first_unlike(rank));
    }
    return std::nullopt;
  }

 private:
  /// Null when the rank is through.
  NodeMessage* current(int rank) {
    return next_[rank] < left_[rank].size() ? &left_[rank][next_[rank]] : nullptr;
  }

  Message* exchange_of(int rank) {
    NodeMessage* at = current(rank);
    return at != nullptr && at->message.kind == Message::Kind::exchange ? &at->message : nullptr;
  }

  /// The number of ranks when all are at the same message.
  int first_unlike(int rank) {
    int other = 0;
    while (other < count_ && current(other) != nullptr && current(other)->message == current(rank)->message)
      ++other;
    return other;
  }

  bool pass_collective() {
    if (current(0) == nullptr || exchange_of(0) != nullptr || first_unlike(0) < count_) return false;
    for (std::size_t& next : next_) ++next;
    return true;
  }

  /// A part that is done is struck from its message.
  bool pass_exchange(int rank) {
    Message* own = exchange_of(rank);
    if (own == nullptr) return false;
    if (own->sent.peer < 0) {
      next_[rank] += own->received.peer < 0 ? 1 : 0;
      return own->received.peer < 0;
    }
    Message* other = exchange_of(own->sent.peer);
    if (other == nullptr || other->received != Message::Part{own->sent.type, own->sent.count, rank})
      return false;
    own->sent = {};
    other->received = {};
    return true;
  }

  Mismatch blame(int rank, int partner) {
    const NodeMessage& own = *current(rank);
    const NodeMessage* other = current(partner);
    std::string instead = "has no message left";
    if (other != nullptr) {
      instead = nodes::describe_message(other->message);
      if (other->node != own.node) instead += fmt::format(" in node '{}'", other->node);
    }
    return {own.node, fmt::format("the ranks disagree at node '{}': rank {} {}, but rank {} {}", own.node,
                                  rank, nodes::describe_message(own.message), partner, instead)};
  }

  std::vector<std::vector<NodeMessage>> left_;
  int count_;
  std::vector<std::size_t> next_;
};

}  // namespace

std::optional<Mismatch> find_mismatch(const std::vector<std::vector<NodeMessage>>& ranks) {
  return DeadlockCheck{ranks}.run();
}

}  // namespace hotgraph::detail
