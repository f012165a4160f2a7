#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "runtime/support/fork.hpp"

// The process's cleanup threads. They hold no graph's lock and are never inside a CUDA callback, so
// anything may be released on them.

namespace hotgraph::runtime {

/// Which of the two cleanup threads runs a task.
enum class CleanupThread : std::uint8_t {
  fast,
  blocking,  ///< For releases that wait until the device is idle, and would hold the others up.
};

/// Has `task` called every few milliseconds until it returns true, and then dropped. It must not throw.
void clean_up(CleanupThread thread, std::function<bool()> task) noexcept;

/// Waits until no task is left, and returns whether that happened in time. On a cleanup thread, or inside
/// a host function, it returns false at once.
bool finish_cleanup(std::chrono::milliseconds timeout);

/// Lets the running tasks end, within `timeout`, and starts no more.
void stop_cleanup(std::chrono::milliseconds timeout);

/// Like `make_shared`, but the object is destroyed on a cleanup thread, wherever its last owner drops it.
/// A child of `fork` never destroys it.
template <class T, class... Arguments>
[[nodiscard]] std::shared_ptr<T> make_deferred(CleanupThread thread, Arguments&&... arguments) {
  const auto destroy_later = [thread, home = OwnerProcess{}](T* object) {
    if (!home.is_current()) return;
    clean_up(thread, [object] {
      delete object;
      return true;
    });
  };
  return {new T(std::forward<Arguments>(arguments)...), destroy_later};
}

}  // namespace hotgraph::runtime
