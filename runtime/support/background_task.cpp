#include "runtime/support/background_task.hpp"

#include <functional>

#include "runtime/support/fork.hpp"

#include <mutex>
#include <thread>
#include <utility>

namespace hotgraph::runtime {
namespace {

struct StartedTasks {
  std::mutex mutex;
  std::vector<std::shared_future<void>> all;
};

/// `exit` destroys the calling thread's `thread_local` objects first of all. An `atexit` handler would come
/// too late for a library that the work has loaded since.
struct ExitGuard {
  ExitGuard() = default;
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;
  ~ExitGuard() {
    auto& started = per_process<StartedTasks>();
    std::unique_lock lock{started.mutex};
    const std::vector<std::shared_future<void>> tasks = started.all;
    lock.unlock();
    for (const std::shared_future<void>& task : tasks) task.wait();
  }
};

bool guard_this_thread() noexcept {
  thread_local const ExitGuard guard;
  return true;
}

/// The thread that loads this code is most often the one that exits.
[[maybe_unused]] const bool guards_loading_thread = guard_this_thread();

}  // namespace

std::shared_future<void> start_in_background(std::function<void()> work) {
  guard_this_thread();
  auto& started = per_process<StartedTasks>();
  const std::lock_guard lock{started.mutex};
  std::erase_if(started.all, has_ended);
  std::promise<void> end;
  std::shared_future<void> ended = end.get_future();
  std::thread{[body = std::move(work), promise = std::move(end)]() mutable {
    std::exchange(body, nullptr)();
    promise.set_value();
  }}.detach();
  return started.all.emplace_back(std::move(ended));
}

}  // namespace hotgraph::runtime
