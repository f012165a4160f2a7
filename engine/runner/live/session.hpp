#pragma once

#include <cstdint>
#include <exception>
#include <mutex>
#include <vector>

#include "engine/runner/live/meters.hpp"
#include "engine/runner/live/player.hpp"
#include "engine/runner/live/reloader.hpp"
#include "engine/runner/system/descriptor.hpp"

namespace hotgraph::runner {

/// A graph that keeps launching while it is changed: what `run --watch` and `serve` share. One thread calls
/// `advance`, and the clients' threads call the rest.
class LiveSession {
 public:
  /// Its number goes up with each update, and when launches move to an optimized executable.
  struct Version {
    std::uint64_t number{};
    std::vector<ParamInfo> params{};
  };

  /// `watcher` is null without `--watch`. All the arguments must outlive it. If it `is_served`, it takes
  /// calls, and starts paused unless it was given launches or frames.
  LiveSession(const Options& options, Engine& engine, Graph& graph, FileWatcher* watcher,
              bool is_served = false);

  /// Takes in saves, and makes a batch of launches or else waits a moment. Returns false once the run has
  /// ended. Throws `Cancelled` after a signal, and any failure that it cannot survive.
  [[nodiscard]] bool advance();
  /// Cuts that wait short.
  void wake() const;

  [[nodiscard]] Version version();

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] Engine& engine() { return engine_; }
  [[nodiscard]] Graph& graph() { return graph_; }
  /// Whoever changes the graph holds a scope of it.
  [[nodiscard]] UpdateCounter& updates() { return updates_; }
  [[nodiscard]] Player& player() { return player_; }
  [[nodiscard]] Reloader& reloader() { return reloader_; }
  [[nodiscard]] NodeTimeSampler& node_times() { return node_times_; }

 private:
  void report(const std::exception_ptr& failure) const;

  const Options& options_;
  bool is_served_;
  Engine& engine_;
  Graph& graph_;
  Descriptor wakeups_;
  UpdateCounter updates_;
  Player player_;
  Reloader reloader_;
  NodeTimeSampler node_times_;
  /// Held back during a reload, which may have resized the frames in mid-clip and is then followed by a
  /// replay.
  std::exception_ptr cut_frame_;

  std::mutex version_mutex_;
  Version version_;
};

}  // namespace hotgraph::runner
