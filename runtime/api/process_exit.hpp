#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "runtime/api/failures.hpp"

namespace hotgraph::runtime {

/// A queue, as the exit handler sees it. The calls come from the exiting thread, with no lock held.
class QueuedWork {
 public:
  virtual ~QueuedWork() = default;
  [[nodiscard]] virtual bool idle() noexcept = 0;
  /// Returns a function that tells whether the work queued so far has finished. Work that is queued later
  /// does not count.
  [[nodiscard]] virtual std::function<bool()> mark_end() = 0;
  /// An upper bound on the launches that are still queued.
  [[nodiscard]] virtual std::uint64_t most_launches_left() noexcept = 0;
  /// Cancels as much of the queued work as the backend can.
  virtual void abandon() noexcept = 0;
  [[nodiscard]] virtual Failures& failures() noexcept = 0;
};

/// Makes `settle_at_exit` wait for `work`.
void watch_until_exit(std::weak_ptr<QueuedWork> work);

/// For `std::atexit`. Does what `finish_all_graphs` does, and warns of unreported failures. Then it stops the
/// cleanup threads, so that nothing of ours runs while libraries tear themselves down. Each backend registers
/// it after starting its own libraries, which puts it ahead of their handlers. Only the first call acts.
void settle_at_exit() noexcept;

}  // namespace hotgraph::runtime
