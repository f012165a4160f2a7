#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "tests/soak/harness/shrink.hpp"

namespace hotgraph::soak {

using Clock = std::chrono::steady_clock;

/// Throws at a difference. Each process that calls it has its own copy, so it may open a device and keep it.
using Trial = std::function<void(const Case&, bool optimizes, const model::Log&)>;

enum class Family : std::uint8_t {
  model,         ///< Every kind of node, against a plain run on the host.
  user_kernels,  ///< Generated kernels, against a graph with `no_optimize`.
};

struct Hunt {
  model::Profile profile{};
  unsigned first_seed{};
  unsigned pipelines{};
  unsigned processes{};
  Family family{};
  Clock::time_point deadline = Clock::time_point::max();
};

struct Failure {
  unsigned seed{};
  bool optimizes{};
  std::string message{};
  std::string log{};
};

struct Outcome {
  unsigned passed{};                ///< Pipelines.
  std::vector<Failure> failures{};  ///< By seed. After the first, no pipeline is started.
};

[[nodiscard]] Outcome run_pipelines(const Hunt& hunt, const Trial& trial);

/// The log and the message of the smallest case that was seen to fail by the hunt's deadline, or nothing when
/// the failure does not come again. The hunt's other processes keep the device busy meanwhile.
[[nodiscard]] std::optional<std::string> shrink_failure(const Hunt& hunt, const Failure& failure,
                                                        const Trial& trial);

}  // namespace hotgraph::soak
