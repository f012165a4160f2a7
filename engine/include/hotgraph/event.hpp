#pragma once

#include <memory>
#include <utility>

#include "hotgraph/types.hpp"

namespace hotgraph {

namespace runtime {
class Event;
}

/// A shared handle to an event, from `Graph::event`, `Engine::create_event` or `Engine::adopt_event`.
/// One that was never recorded counts as complete. Thread-safe.
class Event {
 public:
  explicit Event(std::shared_ptr<runtime::Event> event) : event_(std::move(event)) {}

  /// Like `cuEventRecord`. With no current context, a default stream means that of the engine's context.
  void record(Stream stream = {}) const;
  /// Like `cuEventSynchronize`. The latest record may be a `record` node of a launch that is still queued.
  void sync() const;
  /// Like `cuEventQuery`: does not wait.
  [[nodiscard]] bool done() const;
  /// The `CUevent`; null on the CPU backend.
  [[nodiscard]] void* native() const;

  friend bool operator==(const Event&, const Event&) = default;

 private:
  friend class Transaction;
  friend double elapsed_ms(const Event& start, const Event& stop);

  std::shared_ptr<runtime::Event> event_;
};

/// Waits for both events, and gives the milliseconds between their latest records.
[[nodiscard]] double elapsed_ms(const Event& start, const Event& stop);

}  // namespace hotgraph
