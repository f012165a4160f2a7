#include <algorithm>

#include "compiler/passes/passes.hpp"

namespace hotgraph::passes {
namespace {

void release_in(Optimization& optimization, merge::Tasks& tasks) {
  const runtime::DeviceLimits& limits = optimization.device.limits;
  // The blocks of a kernel that is launched early take room while they wait.
  const auto is_small_kernel = [&](OpIndex op) {
    return optimization.sources[op] &&
           std::get<runtime::KernelOp>(optimization.ops[op].op.work).grid.volume() <=
               std::uint64_t{4} * limits.multiprocessors;
  };
  std::vector<std::size_t> followers(tasks.size());
  std::vector<bool> has_small_follower(tasks.size());
  for (merge::Task& task : tasks) {
    for (merge::Tasks& body : task.bodies) release_in(optimization, body);
    const std::vector<OpIndex> sources = sources_of(task);
    for (const std::uint32_t earlier : task.dependencies) {
      ++followers[earlier];
      has_small_follower[earlier] = !sources.empty() && std::ranges::all_of(sources, is_small_kernel);
    }
  }
  for (std::size_t at = 0; at < tasks.size(); ++at) {
    merge::Task& task = tasks[at];
    if (followers[at] != 1 || !has_small_follower[at] || task.source == runtime::no_parent ||
        !is_small_kernel(task.source) || optimization.find_obstacle(task.source))
      continue;
    const merge::Member member = optimization.member(task.source);
    if (member.kernel->releases_dependents ||
        !merge::gains_by_release(*member.kernel, member.launch->grid.volume(), limits))
      continue;
    std::string reason;
    task.merged = optimization.merge_lanes({{member}}, {}, reason);
    if (task.merged) task.source = runtime::no_parent;
  }
}

}  // namespace

// A merged launch of one step is the kernel as it is, behind the wait and the release.
void release_early(Optimization& optimization) {
  if (optimization.assembler.has_programmatic_edges) release_in(optimization, optimization.tasks);
}

}  // namespace hotgraph::passes
