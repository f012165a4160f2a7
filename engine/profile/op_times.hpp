#pragma once

#include <vector>

#include "engine/profile/timed_copy.hpp"
#include "hotgraph/profile.hpp"

// Turns the timestamps of a launch into times for its ops, in microseconds.

namespace hotgraph::detail {

struct OpTime {
  double time{};          ///< Without the stamps, and for a conditional without its bodies.
  std::uint64_t calls{};  ///< How often the launch came to it, even if it is disabled.
};

/// `stamp_cost` is in nanoseconds.
[[nodiscard]] std::vector<OpTime> time_ops(const runtime::OpGraph& ops, const Intervals& intervals,
                                           const std::vector<Stamps::Tally>& tallies, double stamp_cost);

struct CriticalPath {
  double time{};
  std::vector<bool> holds;  ///< By op.
};

/// The chain of edges with the greatest sum of `times`. It goes through every body of a conditional.
[[nodiscard]] CriticalPath find_critical_path(const runtime::OpGraph& ops, const std::vector<double>& times);

/// A span for each run of each leaf op. Each span's `node` is an op index.
[[nodiscard]] std::vector<TimeSpan> make_timeline(const runtime::OpGraph& ops, const Intervals& intervals,
                                                  const Stamps::Log& log, double stamp_cost);

}  // namespace hotgraph::detail
