#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "runtime/api/resources.hpp"

namespace hotgraph::runtime {

/// What one communication node asks of one rank.
struct Message {
  enum class Kind : std::uint8_t { allreduce, broadcast, allgather, exchange };
  enum class Reduction : std::uint8_t { sum, min, max };

  /// The elements that leave the rank, or that arrive.
  struct Part {
    ElementType type{};
    std::int64_t count{};
    int peer = -1;  ///< Of an exchange, where -1 means that there is no such part; or a broadcast's root.

    [[nodiscard]] std::size_t bytes() const { return static_cast<std::size_t>(count) * size_of(type); }
    friend bool operator==(const Part&, const Part&) = default;
  };

  Kind kind{};
  Reduction reduction{};
  Part sent{};
  Part received{};

  friend bool operator==(const Message&, const Message&) = default;
};

enum class ChannelKind : std::uint8_t {
  local,   ///< There is no other rank, so a message is at most a copy and `carry` is never called.
  host,    ///< MPI: `carry` takes host memory and blocks until it is done.
  stream,  ///< NCCL: `carry` takes device memory and enqueues its work on the stream.
};

/// Sends and receives the messages of one engine's communication nodes. Thread-safe.
class Channel {
 public:
  Channel(ChannelKind kind, int rank, int ranks) : kind_(kind), rank_(rank), ranks_(ranks) {}
  virtual ~Channel() = default;

  [[nodiscard]] ChannelKind kind() const { return kind_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int ranks() const { return ranks_; }

  /// Call it before the first `carry`, outside any stream capture. The first call may be collective.
  virtual void connect() const {}
  /// On a `stream` channel, call it before each `carry`. It enqueues a kernel that stops the message when the
  /// graph's `FaultRecord` shows a failure. On a `host` channel, the queue skips the message instead.
  virtual void guard(const Memory& /*fault_record*/, Stream /*stream*/) const {}
  /// An allreduce and a broadcast work in place, on `received`. `node` is for errors. Throws `Error`.
  virtual void carry(const std::string& node, const Message& message, const std::byte* sent,
                     std::byte* received, Stream stream) const = 0;

 private:
  ChannelKind kind_;
  int rank_;
  int ranks_;
};

}  // namespace hotgraph::runtime
