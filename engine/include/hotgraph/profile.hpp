#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hotgraph/reports.hpp"

// Times are in microseconds. They are medians over the launches, or means if `launches_differ`.

namespace hotgraph {

class Graph;

struct ProfileOptions {
  enum class Reset : std::uint8_t { never, each_series, each_launch };

  /// How many launches in each of the two series (see `profile`); 10 by default.
  std::optional<std::uint64_t> launches{};
  /// When to call `Graph::reset`. With `never`, the second series starts from the first one's results.
  Reset reset{};
  /// Runs the nodes one at a time while timing them, so that they do not compete for the GPU.
  bool serial{};
};

/// What a node cost in one launch.
struct NodeProfile {
  double calls{};  ///< How many times it ran.
  /// The total of all its calls. For a child graph or control flow, `own_time` plus the nodes inside.
  double time{};
  double own_time{};  ///< Excludes the nodes inside. For control flow, its conditions and swaps.
  double least{};     ///< The lowest `time` of any launch.
  double most{};      ///< The highest.
  bool critical{};    ///< Whether it, or a node inside it, is on the critical path.
  /// If it was fused, the node whose `time` includes the fused kernel; otherwise empty.
  std::string fused_into{};

  /// What all its calls read, plus what they write, with each byte counted once a call. It comes from the
  /// sizes of its operands, and not from hardware counters. Empty where it is not known.
  std::optional<double> bytes{};
  /// Whether `bytes` is only an upper bound, since a kernel or an index decides which elements are touched.
  bool bytes_at_most{};
  std::optional<KernelUsage> kernel{};  ///< On a GPU, for a node that launches one kernel.
};

/// The nodes that a `for` makes of one node of its body.
struct NodeGroup {
  std::string id{};                  ///< Their path, with `*` for the passes: `layer[*]/attention`.
  std::vector<std::size_t> nodes{};  ///< Indices into `Profile::nodes`.
  NodeProfile total{};               ///< Their sums. It has the `kernel` of the slowest.
};

/// The bytes that a graph's buffers take.
struct MemoryUse {
  std::size_t device{};
  std::size_t pinned{};
  std::size_t managed{};
  std::size_t bound{};    ///< Your own memory, which the three above leave out.
  std::size_t scratch{};  ///< The part of those three that scratch buffers share.
};

/// One bar of the timeline: a run of a node, or of a part of it such as a staging copy.
struct TimeSpan {
  std::size_t node{};  ///< An index into `Profile::nodes`.
  double start{};
  double duration{};
  std::size_t lane{};  ///< The row to draw it in. Spans in one lane do not overlap.
};

struct Profile {
  Description description{};
  std::vector<NodeProfile> nodes{};  ///< One for each of `description.nodes`.
  std::vector<NodeGroup> groups{};   ///< In the order of their first nodes.
  MemoryUse memory{};
  std::uint64_t launches{};
  bool launches_differ{};  ///< Whether the launches differed in their branches or iteration counts.

  double launch_time{};        ///< A plain launch and a sync, by the host's clock.
  double timed_launch_time{};  ///< The same with timestamps between the nodes.
  double timestamps{};         ///< The number of timestamps in one launch.
  double timestamp_time{};     ///< The cost of one, already subtracted from the nodes' times.

  double work_time{};      ///< The sum of all nodes' `own_time`.
  double critical_time{};  ///< The same sum along the critical path.

  std::vector<TimeSpan> timeline{};  ///< Of the last launch, in order of `start`.
  bool timeline_is_cut{};            ///< Whether `timeline` was truncated. `nodes` is always complete.
};

/// Times each node. It runs two series of launches, each with one warm-up: the graph itself, and a copy with
/// timestamp kernels between the nodes. All are real launches, which change buffers and run callbacks. Other
/// calls on the graph block meanwhile, except `Graph::cancel`, which makes this throw `Cancelled`.
[[nodiscard]] Profile profile(Graph& graph, const ProfileOptions& options = {});

}  // namespace hotgraph
