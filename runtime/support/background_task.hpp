#pragma once

#include <chrono>
#include <functional>

#include <future>

namespace hotgraph::runtime {

/// Runs `work` on a new thread. If the calling thread or the main one calls `exit` meanwhile, that waits for
/// it, before any library that it uses is torn down. The work must not throw.
[[nodiscard]] std::shared_future<void> start_in_background(std::function<void()> work);

[[nodiscard]] inline bool has_ended(const std::shared_future<void>& task) {
  return task.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
}

}  // namespace hotgraph::runtime
