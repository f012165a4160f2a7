#pragma once

#include <array>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "tests/benchmarks/graphs/support/session.hpp"

namespace hotgraph::bench {

/// Launches of user kernels, from which both a pipeline and a hand-written graph are made.
struct Workload {
  struct Buffer {
    ElementType type{};
    int count{};
  };

  struct Step {
    std::string kernel;
    std::array<int, 2> threads;
    std::array<int, 2> block;
    /// A string names a buffer.
    std::vector<std::variant<int, unsigned, float, std::string>> arguments;
  };

  /// Declares a buffer of seeded random numbers, unless it exists, and returns its name.
  std::string buffer(std::string name, ElementType type, int count) {
    return buffers.try_emplace(std::move(name), Buffer{type, count}).first->first;
  }

  std::string file;             ///< In `kernels/`.
  bool is_independent{};        ///< The hand-written graph then has no edges; otherwise it is a chain.
  bool times_first_launches{};  ///< Adds a contender: hotgraph before it has an optimized executable.
  std::map<std::string, Buffer> buffers{};
  std::vector<Step> steps{};
};

/// Times a launch and a sync of hotgraph, the hand-written graph (on a GPU), hotgraph's first launches (if
/// asked for) and `--no-optimize`, all on the same buffers. Throws unless they compute the same bits.
[[nodiscard]] std::vector<Timing> race_workload(Session& session, const Workload& workload);

}  // namespace hotgraph::bench
