#pragma once

#include <cstdint>
#include <optional>

#include "compiler/codegen/generated_kernel.hpp"

// Kernels of one thread that steer conditional nodes. Their `scratch` is a `DecisionState`. Each value that
// they decide goes both to `cudaGraphSetConditional`, unless the handle is 0, and to `DecisionState::values`,
// where a host that runs the nodes one at a time reads it.

namespace hotgraph::codegen {

struct DecisionState {
  std::int64_t iterations;  ///< Finished iterations of a loop.
  std::uint32_t values[2];  ///< NOLINT(modernize-avoid-c-arrays): shared with device code. By handle number.
  std::uint32_t stopped;    ///< Whether a loop's condition was found false, or failed.
};

/// Sets handle 0 to 1 or 0. After a fault it is 0.
[[nodiscard]] GeneratedKernel generate_branch(const TypedExpr& condition);
/// Sets handle 0 to the selector; to 0xFFFFFFFF when that is negative, too large or faulty.
[[nodiscard]] GeneratedKernel generate_choice(const TypedExpr& selector);

/// One step of a loop's bookkeeping. In order, it: updates the count of iterations and stores it in the
/// index; tests; and sets handles.
struct LoopStep {
  bool starts{};            ///< Clears the state.
  std::uint32_t advance{};  ///< How many iterations have finished since the last step.
  std::optional<ElementType> index{};

  enum class Test : std::uint8_t { never, always, at_limit };
  /// When to evaluate the condition, if the loop has not stopped. False, or a fault, stops the loop. True
  /// when the iterations have reached the limit is `Fault::limit_reached`, unless `stops_at_limit`.
  Test test{};
  bool stops_at_limit{};

  /// Handle `k` is set, where `room[k]` is not 0, to whether the loop has not stopped and `room[k]` more
  /// iterations fit under the limit.
  std::uint32_t room[2]{};  // NOLINT(modernize-avoid-c-arrays)
};

/// `condition` is null for a step that never tests.
[[nodiscard]] GeneratedKernel generate_loop_step(const LoopStep& step, const TypedExpr* condition);

}  // namespace hotgraph::codegen
