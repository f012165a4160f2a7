#include "compiler/passes/optimization.hpp"

#include <fmt/core.h>

#include "compiler/ir/dag.hpp"
#include "compiler/merge/merged_kernel.hpp"

namespace hotgraph::passes {

merge::Member Optimization::member(runtime::OpIndex op) {
  std::shared_ptr<const merge::InlineKernel>& kernel = kernels[sources[op].get()];
  if (!kernel)
    kernel = std::make_shared<merge::InlineKernel>(merge::prepare_for_inlining(*sources[op], assembler));
  return {op, &std::get<runtime::KernelOp>(ops[op].op.work), kernel};
}

std::optional<std::string> Optimization::find_obstacle(runtime::OpIndex op) {
  const auto& launch = std::get<runtime::KernelOp>(ops[op].op.work);
  if (launch.cluster != Dim3{} || launch.cooperative || launch.priority != 0)
    return "has 'cluster', 'cooperative' or 'priority'";
  // The texture cache would miss an earlier step's stores.
  if (!launch.descriptors.empty()) return "takes a texture, a surface or a tensor map";
  if (launch.is_deferred) return "takes its grid or an argument from a buffer";
  for (const runtime::KernelAccess& access : launch.accesses) {
    if (access.writes && merge::is_seen_by_host(access))
      return fmt::format("writes '{}', which the host may be watching", access.span.memory->name());
  }
  const std::string& obstacle = member(op).kernel->obstacle;
  return obstacle.empty() ? std::nullopt : std::optional{obstacle};
}

std::shared_ptr<const merge::MergedLaunch> Optimization::merge_lanes(
    const std::vector<std::vector<merge::Member>>& lanes, merge::MergedLaunch::Options options,
    std::string& reason) const {
  auto merged = std::make_shared<merge::MergedLaunch>(merge::lay_out(lanes, options, varying, device.limits));
  std::optional<std::string> failure;
  if (merged->table_bytes() > merge::most_table_bytes(device, *merged->kinds.front().kernel)) {
    failure = "the arguments would not fit in one launch";
  } else if (!skips_merged_code) {
    failure = merge::assemble_merged(*merged, assembler, device.limits);
  }
  reason = failure.value_or("");
  return failure ? nullptr : merged;
}

void reduce_dependencies(merge::Tasks& tasks) {
  std::vector<ir::Edge> edges;
  for (std::uint32_t to = 0; to < tasks.size(); ++to) {
    for (const std::uint32_t from : std::exchange(tasks[to].dependencies, {})) edges.push_back({from, to});
  }
  for (const ir::Edge& edge : ir::remove_redundant_edges(std::move(edges)))
    tasks[edge.to].dependencies.push_back(edge.from);
}

}  // namespace hotgraph::passes
