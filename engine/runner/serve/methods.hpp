#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "engine/runner/serve/rpc.hpp"
#include "hotgraph/graph.hpp"

namespace hotgraph::runner {

/// A first-come, first-served mutex, so that a busy client cannot starve the others.
class FairMutex {
 public:
  void lock() {
    std::unique_lock guard(mutex_);
    const std::uint64_t ticket = issued_++;
    changed_.wait(guard, [&] { return served_ == ticket; });
  }

  void unlock() {
    const std::lock_guard guard(mutex_);
    ++served_;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t issued_ = 0;
  std::uint64_t served_ = 0;
};

/// What all clients share.
struct ServedGraph {
  Graph& graph;
  UpdateOptions update_options;
  /// Keeps one client's call from collecting the failure of another's launch.
  FairMutex mutex{};
};

/// Runs one method, from any thread. `client` is the descriptor that the reply is for.
[[nodiscard]] Json call_method(ServedGraph& served, const rpc::Request& request, int client);

}  // namespace hotgraph::runner
