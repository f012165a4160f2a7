#include "compiler/merge/recipe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <iterator>

namespace hotgraph::merge {
namespace {

using runtime::OpIndex;

bool is_container(const runtime::Op& op) {
  return std::holds_alternative<runtime::ChildOp>(op.work) ||
         std::holds_alternative<runtime::ConditionalOp>(op.work);
}

runtime::Span guard_word(const Task::Guard& guard, const RecipeResources& resources) {
  return {resources.guard_words, guard.word * sizeof(std::uint32_t), sizeof(std::uint32_t)};
}

std::optional<runtime::Op> bind_launch(const Task& task, const runtime::OpGraph& plain,
                                       const RecipeResources& resources, VaryingArguments& varying) {
  std::optional<runtime::Op> op = bind_merged(*task.merged, plain, resources.limits, varying);
  if (!op) return op;
  auto& launch = std::get<runtime::KernelOp>(op->work);
  launch.kernel = resources.kernels.at(task.merged.get());
  if (!op->enabled) return op;
  if (launch.kernel->refuse_launch(launch.grid, launch.block, launch.shared_bytes, {}, false))
    return std::nullopt;
  if (!task.guard) return op;
  const runtime::Span word = guard_word(*task.guard, resources);
  const std::byte* const address = word.address();
  std::memcpy(&launch.arguments[MergedLaunch::guard_word_offset], &address, sizeof address);
  std::memcpy(&launch.arguments[MergedLaunch::guard_number_offset], &task.guard->number,
              sizeof task.guard->number);
  launch.accesses.push_back({word, true});
  return op;
}

std::string name_of(const Task& task, const runtime::OpGraph& plain) {
  const std::vector<OpIndex> sources = work_of(task);
  if (sources.empty()) return task.guard ? "(guard of a loop)" : "(junction)";
  std::string name = plain[std::ranges::min(sources)].name;
  if (sources.size() > 1)
    name += fmt::format(" to {} ({} merged)", plain[std::ranges::max(sources)].name, sources.size());
  if (task.merged && task.merged->starts_with_gather())
    name += fmt::format(" (gathers {})", plain[sources_of(task).front()].name);
  return task.merged && task.merged->releases_early ? name + " (early release)" : name;
}

}  // namespace

std::vector<OpIndex> sources_of(const Task& task) {
  if (task.source != runtime::no_parent) return {task.source};
  std::vector<OpIndex> sources;
  if (!task.merged) return sources;
  for (const std::vector<MergedLaunch::Step>& lane : task.merged->lanes)
    std::ranges::transform(lane, std::back_inserter(sources), &MergedLaunch::Step::op);
  return sources;
}

std::vector<OpIndex> work_of(const Task& task) {
  std::vector<OpIndex> sources = sources_of(task);
  if (task.merged && task.merged->starts_with_gather()) sources.erase(sources.begin());
  return sources;
}

Recipe::Recipe(const Tasks& tasks, std::size_t plain_ops) : users_(plain_ops) {
  add(tasks, runtime::no_parent);
}

void Recipe::add(const Tasks& tasks, OpIndex parent) {
  std::vector<OpIndex> indices;
  for (const Task& task : tasks) {
    const OpIndex index = indices.emplace_back(tasks_.size());
    Task& added = tasks_.emplace_back(Task{task.source, task.merged, task.guard});
    parents_.push_back(parent);
    for (const std::uint32_t earlier : task.dependencies) added.dependencies.push_back(indices[earlier]);
    for (const OpIndex source : sources_of(task)) users_[source].push_back(index);
    if (task.guard) guard_bytes_ = std::max(guard_bytes_, (task.guard->word + 1) * sizeof(std::uint32_t));
    for (const Tasks& body : task.bodies) {
      tasks_.emplace_back();
      parents_.push_back(index);
      add(body, static_cast<OpIndex>(tasks_.size() - 1));
    }
  }
}

std::optional<runtime::Op> Recipe::bind(OpIndex index, const runtime::OpGraph& plain,
                                        const RecipeResources& resources, VaryingArguments& varying) const {
  const Task& task = tasks_[index];
  const OpIndex parent = parents_[index];
  if (parent != runtime::no_parent && tasks_[parent].source != runtime::no_parent)
    return runtime::Op{runtime::ChildOp{}, true};
  std::optional<runtime::Op> op = runtime::Op{};
  if (task.merged) {
    op = bind_launch(task, plain, resources, varying);
  } else if (task.guard) {
    op = {runtime::FillOp{MemoryKind::device, guard_word(*task.guard, resources), ~0U, sizeof(std::uint32_t)},
          true};
  } else if (task.source != runtime::no_parent) {
    op = plain[task.source].op;
  }
  if (!op) return op;
  if (auto* library = std::get_if<runtime::LibraryOp>(&op->work)) library->is_inlined = true;
  if (auto* launch = std::get_if<runtime::KernelOp>(&op->work)) {
    // A kernel sets no handle that is 0, which is what that of a dropped conditional stays.
    std::erase_if(launch->handles,
                  [&](const runtime::HandleArgument& handle) { return users_[handle.conditional].empty(); });
    for (runtime::HandleArgument& handle : launch->handles)
      handle.conditional = users_[handle.conditional].front();
  }
  return op;
}

std::optional<runtime::OpGraph> Recipe::bind(const runtime::OpGraph& plain, const RecipeResources& resources,
                                             VaryingArguments& varying) const {
  for (OpIndex source = 0; source < plain.size(); ++source) {
    if (users_[source].empty() && plain[source].op.enabled && !is_container(plain[source].op))
      return std::nullopt;
  }
  runtime::OpGraph ops;
  for (OpIndex index = 0; index < tasks_.size(); ++index) {
    std::optional<runtime::Op> op = bind(index, plain, resources, varying);
    if (!op) return std::nullopt;
    std::string name = std::holds_alternative<runtime::ChildOp>(op->work) ? ops[parents_[index]].name
                                                                          : name_of(tasks_[index], plain);
    ops.push_back({std::move(name), parents_[index], tasks_[index].dependencies, std::move(*op)});
  }
  return ops;
}

}  // namespace hotgraph::merge
