#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/api/resources.hpp"

namespace hotgraph::cpu {

/// One `cudaEventRecord` of an event: created when its op is queued, and reached when the op runs.
/// Thread-safe.
class Record {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// Only the first call counts.
  void reach();
  [[nodiscard]] bool reached();
  Time wait();
  /// Throws `Cancelled` soon after `cancel` is set.
  void wait(const std::atomic<bool>& cancel);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Time> time_;
};

class Event final : public runtime::Event {
 public:
  /// Throws `InputError` for an event of another backend.
  [[nodiscard]] static Event& of(runtime::Event& event);

  /// Starts a record, which is now the latest.
  [[nodiscard]] std::shared_ptr<Record> promise();
  /// Null when the event was never recorded.
  [[nodiscard]] std::shared_ptr<Record> latest();

  void record(Stream stream) override;
  void wait() override;
  [[nodiscard]] bool done() override;
  [[nodiscard]] double milliseconds_since(runtime::Event& start) override;
  [[nodiscard]] void* native() const override { return nullptr; }

 private:
  std::mutex mutex_;
  std::shared_ptr<Record> latest_;
};

}  // namespace hotgraph::cpu
