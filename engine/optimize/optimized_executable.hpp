#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "compiler/merge/recipe.hpp"
#include "runtime/api/backend.hpp"

namespace hotgraph::detail {

/// Where a number lies among the arguments of a kernel op.
struct ArgumentPlace {
  runtime::OpIndex op{};
  std::uint32_t offset{};
  std::uint32_t number{};  ///< Places with the same number always get the same value.

  friend auto operator<=>(const ArgumentPlace&, const ArgumentPlace&) = default;
};

/// An executable made by a recipe, which follows the updates of the plain one for as long as the recipe
/// holds. Once a member has returned false, it must be dropped.
class OptimizedExecutable {
 public:
  OptimizedExecutable(merge::Recipe recipe, merge::RecipeResources resources,
                      std::unique_ptr<runtime::Executable> executable, merge::VaryingArguments& varying);

  [[nodiscard]] const merge::Recipe& recipe() const { return recipe_; }
  [[nodiscard]] runtime::Executable& executable() const { return *executable_; }

  /// Notes that an op of the plain graph has changed to `now`.
  [[nodiscard]] bool mark(runtime::OpIndex source, const runtime::Op& now);
  [[nodiscard]] bool is_stale() const { return !stale_.empty(); }
  /// Binds the ops that are marked again, and updates the executable.
  [[nodiscard]] bool refresh(const runtime::OpGraph& plain);

  /// Where its own ops have the numbers that the plain graph's have at `places`, in the order of the ops.
  /// Nothing if new values there could break the recipe.
  [[nodiscard]] std::optional<std::vector<ArgumentPlace>> locate(std::span<const ArgumentPlace> places) const;

 private:
  merge::Recipe recipe_;
  merge::RecipeResources resources_;
  std::unique_ptr<runtime::Executable> executable_;
  merge::VaryingArguments& varying_;
  std::vector<runtime::OpIndex> stale_;
  std::vector<bool> is_marked_;
};

}  // namespace hotgraph::detail
