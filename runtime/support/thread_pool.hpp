#pragma once

#include <cstddef>
#include <functional>

namespace hotgraph {

/// The CPU cores that this process may run on.
[[nodiscard]] unsigned usable_cores();

/// Calls `body` with each index below `count`, on the calling thread and on the pool's idle threads. When all
/// calls have ended, it rethrows the exception of the lowest index that threw.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body);

/// Offers a function to the process's thread pool, while the caller runs it too. The pool's threads start
/// when they are first needed and are never joined, so that the process can exit while they work.
class PoolTask {
 public:
  /// `work` must not throw.
  explicit PoolTask(std::function<void()> work) : work_(std::move(work)) {}
  PoolTask(const PoolTask&) = delete;
  PoolTask& operator=(const PoolTask&) = delete;
  /// Waits for the threads that have begun the work; no other begins it.
  ~PoolTask();

  /// Asks up to `count` threads to call the work, as they come free. Call it at most once.
  void recruit(std::size_t count);

 private:
  struct Pool;

  std::function<void()> work_;
  bool recruited_ = false;
  // Guarded by the pool's mutex.
  std::size_t wanted_ = 0;
  std::size_t working_ = 0;
};

}  // namespace hotgraph
