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

/// The way by which one engine's messages reach the other ranks. Thread-safe.
class Channel {
 public:
  enum class Route : std::uint8_t {
    local,   ///< There is no other rank, so a message is at most a copy and is never given to `carry`.
    host,    ///< `carry` takes host memory, and returns when it is done.
    stream,  ///< `carry` takes device memory, and enqueues its work.
  };

  Channel(Route route, int rank, int ranks) : route_(route), rank_(rank), ranks_(ranks) {}
  virtual ~Channel() = default;

  [[nodiscard]] Route route() const { return route_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int ranks() const { return ranks_; }

  /// Comes before the first `carry`, outside any capture. The first call may be collective.
  virtual void connect() const {}
  /// On the `stream` route, comes before each `carry`: enqueues what stops the message when the graph's
  /// `FaultRecord` shows a failure. On the `host` route, the queue skips the message.
  virtual void guard(const Memory& /*fault_record*/, Stream /*stream*/) const {}
  /// An allreduce and a broadcast work in place, on `received`. `node` is for errors. Throws `Error`.
  virtual void carry(const std::string& node, const Message& message, const std::byte* sent,
                     std::byte* received, Stream stream) const = 0;

 private:
  Route route_;
  int rank_;
  int ranks_;
};

}  // namespace hotgraph::runtime
