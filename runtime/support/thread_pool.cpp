#include "runtime/support/thread_pool.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "runtime/support/fork.hpp"

namespace hotgraph {

unsigned usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::thread::hardware_concurrency();
}

struct PoolTask::Pool {
  static Pool& instance() { return runtime::per_process<Pool>(); }

  /// Starts threads until `count` are idle, or only the caller's core is left. Needs the lock.
  void grow(std::size_t count) {
    try {
      for (; threads - busy < count && threads + 1 < cores; ++threads)
        std::thread{[this] { serve(); }}.detach();
    } catch (const std::system_error&) {
      // The callers do the work themselves, so fewer threads only make it slower.
    }
  }

  [[noreturn]] void serve() {
    std::unique_lock lock{mutex};
    while (true) {
      requested.wait(lock, [this] { return !requests.empty(); });
      PoolTask& request = *requests.front();
      if (--request.wanted_ == 0) requests.pop_front();
      ++request.working_;
      ++busy;
      lock.unlock();
      request.work_();
      lock.lock();
      --busy;
      if (--request.working_ == 0) finished.notify_all();
    }
  }

  const unsigned cores = usable_cores();
  std::mutex mutex;
  std::condition_variable requested;
  std::condition_variable finished;
  std::deque<PoolTask*> requests;
  std::size_t threads = 0;
  std::size_t busy = 0;
};

void PoolTask::recruit(std::size_t count) {
  if (count == 0) return;
  Pool& pool = Pool::instance();
  {
    const std::lock_guard lock{pool.mutex};
    pool.grow(count);
    if (pool.threads == 0) return;
    recruited_ = true;
    wanted_ = std::min(count, pool.threads);
    pool.requests.push_back(this);
  }
  pool.requested.notify_all();
}

PoolTask::~PoolTask() {
  if (!recruited_) return;
  Pool& pool = Pool::instance();
  std::unique_lock lock{pool.mutex};
  std::erase(pool.requests, this);
  pool.finished.wait(lock, [this] { return working_ == 0; });
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        body(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    }
  };
  if (count > 0) {
    PoolTask task{drain};
    task.recruit(count - 1);
    drain();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace hotgraph
