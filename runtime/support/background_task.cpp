#include "runtime/support/background_task.hpp"

#include <functional>

#include "runtime/support/fork.hpp"

#include <thread>
#include <utility>

namespace hotgraph::runtime {
namespace {

/// `exit` destroys the calling thread's `thread_local` objects first of all. An `atexit` handler would come
/// too late for a library that the work has loaded since.
struct StartedTasks {
  StartedTasks() = default;
  StartedTasks(const StartedTasks&) = delete;
  StartedTasks& operator=(const StartedTasks&) = delete;
  ~StartedTasks() {
    if (!home.is_current()) return;
    for (const std::shared_future<void>& task : tasks) task.wait();
  }

  OwnerProcess home;
  std::vector<std::shared_future<void>> tasks;
};

}  // namespace

std::shared_future<void> start_in_background(std::function<void()> work) {
  thread_local StartedTasks started;
  // A child of `fork` has none of its parent's threads.
  if (!std::exchange(started.home, {}).is_current()) started.tasks.clear();
  std::erase_if(started.tasks, has_ended);
  std::promise<void> end;
  std::shared_future<void> ended = end.get_future();
  std::thread{[body = std::move(work), promise = std::move(end)]() mutable {
    std::exchange(body, nullptr)();
    promise.set_value();
  }}.detach();
  return started.tasks.emplace_back(std::move(ended));
}

}  // namespace hotgraph::runtime
