#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "compiler/merge/merged_launch.hpp"

namespace hotgraph::merge {

/// A node of the optimized graph. With none of `source`, `merged` and `guard`, it only joins edges.
struct Task {
  /// One copy of an unrolled loop's body. A task with nothing else resets the word.
  struct Guard {
    std::uint32_t word{};
    std::uint32_t number{};
  };

  runtime::OpIndex source = runtime::no_parent;  ///< The op of the plain graph that it repeats.
  std::shared_ptr<const MergedLaunch> merged{};
  std::optional<Guard> guard{};
  std::vector<std::uint32_t> dependencies{};  ///< Earlier tasks of its list.
  std::vector<std::vector<Task>> bodies{};    ///< Of a conditional.
};

using Tasks = std::vector<Task>;

/// The ops of the plain graph that the task is made of.
[[nodiscard]] std::vector<runtime::OpIndex> sources_of(const Task& task);
/// The same, without a reduction that it only finishes.
[[nodiscard]] std::vector<runtime::OpIndex> work_of(const Task& task);

/// What a recipe's ops need besides those of the plain graph.
struct RecipeResources {
  runtime::DeviceLimits limits{};
  std::map<const MergedLaunch*, std::shared_ptr<runtime::Kernel>> kernels{};
  std::shared_ptr<runtime::Memory> guard_words{};
};

/// How each op of the optimized graph follows from the ops of the plain one, whatever their values. It holds
/// no memory or loaded code.
class Recipe {
 public:
  Recipe(const Tasks& tasks, std::size_t plain_ops);

  /// By op of the optimized graph. Dependencies are indices of those, and `bodies` are left out.
  [[nodiscard]] const Tasks& tasks() const { return tasks_; }
  /// The ops that follow from one of the plain graph: none if it was dropped, and several in an unrolled
  /// loop.
  [[nodiscard]] const std::vector<runtime::OpIndex>& users(runtime::OpIndex source) const {
    return users_[source];
  }
  [[nodiscard]] std::size_t guard_bytes() const { return guard_bytes_; }

  /// Nothing if it does not hold for these ops.
  [[nodiscard]] std::optional<runtime::Op> bind(runtime::OpIndex index, const runtime::OpGraph& plain,
                                                const RecipeResources& resources,
                                                VaryingArguments& varying) const;
  /// The whole graph, before the passes on its edges.
  [[nodiscard]] std::optional<runtime::OpGraph> bind(const runtime::OpGraph& plain,
                                                     const RecipeResources& resources,
                                                     VaryingArguments& varying) const;

 private:
  void add(const Tasks& tasks, runtime::OpIndex parent);

  Tasks tasks_;
  std::vector<runtime::OpIndex> parents_;
  std::vector<std::vector<runtime::OpIndex>> users_;
  std::size_t guard_bytes_ = 0;
};

}  // namespace hotgraph::merge
