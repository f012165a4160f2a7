#pragma once

#include "tests/soak/model/trial.hpp"
#include "tests/soak/user_kernels/generator.hpp"

namespace hotgraph::user_kernels {

/// How much of a trial put the optimized executable to the test.
struct Coverage {
  std::uint64_t launches{};
  std::uint64_t optimized_launches{};
  std::uint64_t kernel_nodes{};         ///< Enabled ones, counted after each `optimize()`.
  std::uint64_t merged_kernel_nodes{};  ///< Those among them that shared a launch.
};

/// Puts two graphs through the steps, one of them with `no_optimize`, and throws at the first difference.
/// Unless it `optimizes`, both have `no_optimize`, so that a difference shows a race in a generated kernel.
Coverage run_trial(Engine& engine, const Case& subject, bool optimizes, const model::Log& log);

}  // namespace hotgraph::user_kernels
