#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "compiler/passes/instrument.hpp"
#include "engine/instance/module_set.hpp"

namespace hotgraph::detail {

using passes::Site;

/// Timestamps that a one-thread kernel takes from the device's clock, in nanoseconds. CUDA's events would not
/// do, since they cannot stand in the body of a conditional.
class Stamps {
 public:
  /// All the stamps of one site. The difference of two sums is the time between the sites, however many
  /// iterations a loop runs, and also when the sums wrap.
  struct Tally {
    std::uint64_t sum{};
    std::uint64_t count{};
  };
  struct Entry {
    std::uint64_t time{};
    std::uint64_t site{};
  };
  struct Log {
    std::vector<Entry> entries{};  ///< A stamp comes after all that it depends on.
    bool is_cut{};
  };

  Stamps(Session& session, ModuleSet& modules, std::size_t sites);

  [[nodiscard]] runtime::Op op(Site site) const;

  /// Queues a reset of all tallies and of the log.
  void clear();
  /// These wait for what is queued.
  [[nodiscard]] std::vector<Tally> tallies();
  [[nodiscard]] Log log();

 private:
  runtime::Queue& queue_;
  std::shared_ptr<runtime::Kernel> kernel_;
  std::size_t room_;
  runtime::Span tallies_;  ///< One for each site, and then one that counts the log's entries.
  runtime::Span log_;
};

/// The nanoseconds that one stamp adds to a chain of ops.
[[nodiscard]] double measure_stamp_cost(Session& session, ModuleSet& modules);

}  // namespace hotgraph::detail
