#include "runtime/api/cleanup.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <iterator>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/api/backend.hpp"

namespace hotgraph::runtime {
namespace {

using CleanupTask = std::function<bool()>;

constexpr std::chrono::microseconds shortest_pause{200};
constexpr std::chrono::microseconds longest_pause{5000};

thread_local bool on_cleanup_thread = false;

class Cleaner {
 public:
  /// Never destroyed: graphs held in statics are dropped after any destructor of ours would have run.
  static Cleaner& instance() { return per_process<Cleaner>(); }

  void add(CleanupThread thread, CleanupTask task) {
    TaskQueue& queue = queues_[static_cast<std::size_t>(thread)];
    const std::lock_guard lock{mutex_};
    queue.tasks.push_back(std::move(task));
    ++unfinished_;
    if (stopped_) return;
    if (!std::exchange(queue.served, true)) std::thread{[this, &queue] { serve(queue); }}.detach();
    queue.filled.notify_one();
  }

  bool finish(std::chrono::milliseconds timeout) {
    std::unique_lock lock{mutex_};
    round_ended_.wait_for(lock, timeout, [this] { return unfinished_ == 0 || stopped_; });
    return unfinished_ == 0;
  }

  void stop(std::chrono::milliseconds timeout) {
    std::unique_lock lock{mutex_};
    stopped_ = true;
    round_ended_.wait_for(lock, timeout, [this] { return busy_threads_ == 0; });
  }

 private:
  struct TaskQueue {
    std::vector<CleanupTask> tasks;
    std::condition_variable filled;
    bool served = false;
  };

  [[noreturn]] void serve(TaskQueue& queue) {
    on_cleanup_thread = true;
    std::vector<CleanupTask> tasks;
    auto pause = shortest_pause;
    const auto has_work = [&] { return !queue.tasks.empty() && !stopped_; };
    std::unique_lock lock{mutex_};
    for (;;) {
      if (tasks.empty() || stopped_) queue.filled.wait(lock, has_work);
      const bool woken = queue.filled.wait_for(lock, pause, has_work);
      pause = woken ? shortest_pause : std::min(2 * pause, longest_pause);
      std::ranges::move(queue.tasks, std::back_inserter(tasks));
      queue.tasks.clear();

      ++busy_threads_;
      lock.unlock();
      const std::size_t finished = run_round(tasks);
      lock.lock();
      --busy_threads_;
      unfinished_ -= finished;
      round_ended_.notify_all();
    }
  }

  std::size_t run_round(std::vector<CleanupTask>& tasks) const {
    for (CleanupTask& task : tasks) {
      if (!stopped_ && task()) task = nullptr;
    }
    return std::erase(tasks, nullptr);
  }

  std::mutex mutex_;
  std::condition_variable round_ended_;
  std::array<TaskQueue, 2> queues_;
  std::size_t unfinished_ = 0;
  int busy_threads_ = 0;
  std::atomic<bool> stopped_ = false;
};

}  // namespace

void clean_up(CleanupThread thread, std::function<bool()> task) noexcept {
  Cleaner::instance().add(thread, std::move(task));
}

bool finish_cleanup(std::chrono::milliseconds timeout) {
  return !on_cleanup_thread && !inside_host_function() && Cleaner::instance().finish(timeout);
}

void stop_cleanup(std::chrono::milliseconds timeout) { Cleaner::instance().stop(timeout); }

}  // namespace hotgraph::runtime
