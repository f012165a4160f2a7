#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/tune/starting_state.hpp"
#include "engine/update/exclusive.hpp"

namespace hotgraph::detail {

/// The graph that a tuning launches in place of the caller's. It has the same pipeline, with memory and
/// events of its own, and each launch is the first after a reset.
///
/// A launch that takes longer than `timeout` throws `DeviceError`, which is fatal if it cannot be stopped.
/// `should_stop` ends a wait with `Cancelled`.
class TrialGraph {
 public:
  TrialGraph(LiveGraph& original, std::function<bool()> should_stop);

  /// `move_to` may replace it.
  [[nodiscard]] LiveGraph& live() { return *graph_; }
  [[nodiscard]] bool is_interpreted() const { return is_interpreted_; }
  [[nodiscard]] bool is_optimized() const { return is_optimized_; }
  /// The `host` nodes that have been left to run, since they write a buffer.
  [[nodiscard]] const std::set<std::string>& running_callbacks() const { return running_callbacks_; }

  /// Fills the kernel cache for these points, in parallel. Their mistakes are left for `move_to` to report.
  void compile_ahead(std::span<const ParamValues> points);
  /// Sets the params, launches once, and builds the executable that a run with them would come to use.
  /// Returns the time of that launch.
  double move_to(const ParamValues& point);
  /// Launches `count` times, and returns the microseconds that each took on the device.
  [[nodiscard]] std::vector<double> launch(std::size_t count);

  double timeout{};  ///< In seconds.

 private:
  void start_afresh(GraphSpec spec);
  /// Gives the graph these params: in place, or as a new one if only that can have them.
  void set(const ParamValues& point);
  void disable_observers();
  void wait(LiveGraph::Exclusive& held, runtime::Event& end, std::size_t launches);

  std::function<bool()> should_stop_;
  std::shared_ptr<EngineState> engine_;  ///< The original graph keeps it alive.
  std::unique_ptr<LiveGraph> graph_;
  std::optional<StartingState> start_;
  std::vector<std::shared_ptr<runtime::Event>> events_;  ///< Two for each launch.
  std::set<std::string> running_callbacks_;
  Changes enable_savers_;  ///< Those that were disabled for the present point.
  /// A resize can make a statement ambiguous for a new graph, and leave it valid in this one.
  bool has_untried_sizes_{};
  bool is_interpreted_{};
  bool is_optimized_{};
};

}  // namespace hotgraph::detail
