#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/merge/recipe.hpp"

namespace hotgraph::passes {

/// A bound graph on its way through the passes that make its optimized executable. Those may rely on the
/// present values, where a `merge::Recipe` checks them again after each update.
struct Optimization {
  /// Why the kernel of op `to` is not merged with that of `from`, which it follows.
  struct Refusal {
    runtime::OpIndex from{};
    runtime::OpIndex to{};
    std::string reason{};
  };

  // What goes in.
  /// Of a kernel op, all is read but its kernel, and of its memory only what it says of itself. Of any other
  /// op, only the kind.
  runtime::OpGraph ops{};
  std::vector<std::shared_ptr<const merge::KernelSource>> sources{};  ///< By op, for the enabled kernels.
  runtime::DeviceInfo device{};

  /// For the `while` nodes that may be unrolled: how often the body ran last time, if that is known.
  std::map<runtime::OpIndex, std::optional<std::int64_t>> rounds{};
  merge::VaryingArguments varying{};
  merge::Assembler assembler{};
  bool skips_merged_code{};  ///< For a check, which needs to know of merges but does not run them.

  // What comes out.
  merge::Tasks tasks{};
  std::vector<Refusal> refusals{};

  /// Prepares each kernel once.
  [[nodiscard]] merge::Member member(runtime::OpIndex op);
  /// Why the op, an enabled kernel, needs a launch of its own; in words that follow its name.
  [[nodiscard]] std::optional<std::string> find_obstacle(runtime::OpIndex op);
  /// Null if the merged kernel is not to be used, and then `reason` says why.
  [[nodiscard]] std::shared_ptr<const merge::MergedLaunch> merge_lanes(
      const std::vector<std::vector<merge::Member>>& lanes, merge::MergedLaunch::Options options,
      std::string& reason) const;

  std::map<const merge::KernelSource*, std::shared_ptr<const merge::InlineKernel>> kernels{};
};

/// Drops the dependencies that others imply, and sorts the rest.
void reduce_dependencies(merge::Tasks& tasks);

}  // namespace hotgraph::passes
