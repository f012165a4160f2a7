#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "compiler/passes/passes.hpp"

namespace hotgraph::passes {
namespace {

class Pruner {
 public:
  explicit Pruner(const runtime::OpGraph& ops) : ops_(ops), ends_(ops.size()), followers_(ops.size()) {
    for (OpIndex op = 0; op < ops.size(); ++op) {
      inside_[ops[op].parent].push_back(op);
      for (const OpIndex earlier : ops[op].dependencies) ++followers_[earlier];
    }
  }

  /// The tasks of the whole graph, or of a conditional's body.
  merge::Tasks run(OpIndex parent) {
    merge::Tasks tasks;
    add_list(parent, {}, tasks);
    order_around_splits(tasks);
    reduce_dependencies(tasks);
    return tasks;
  }

 private:
  using TaskIds = std::set<std::uint32_t>;

  /// Returns the tasks that end it.
  TaskIds add_list(OpIndex parent, const TaskIds& entry, merge::Tasks& tasks) {
    TaskIds exit = inside_[parent].empty() ? entry : TaskIds{};
    for (const OpIndex op : inside_[parent]) {
      const runtime::OpNode& node = ops_[op];
      TaskIds before = node.dependencies.empty() ? entry : TaskIds{};
      for (const OpIndex earlier : node.dependencies)
        before.insert(ends_[earlier].begin(), ends_[earlier].end());
      if (std::holds_alternative<runtime::ChildOp>(node.op.work)) {
        const auto starts = std::ranges::count_if(
            inside_[op], [&](OpIndex inner) { return ops_[inner].dependencies.empty(); });
        ends_[op] = add_list(op, narrow(std::move(before), static_cast<std::size_t>(starts), tasks), tasks);
      } else if (node.op.enabled) {
        merge::Task task{.source = op, .dependencies = {before.begin(), before.end()}};
        for (const OpIndex body : inside_[op]) task.bodies.push_back(run(body));
        ends_[op] = {static_cast<std::uint32_t>(tasks.size())};
        tasks.push_back(std::move(task));
      } else {
        ends_[op] = std::move(before);
      }
      ends_[op] = narrow(std::move(ends_[op]), followers_[op], tasks);
      if (followers_[op] == 0) exit.insert(ends_[op].begin(), ends_[op].end());
    }
    return exit;
  }

  /// Merging follows the edges, and must move no kernel into another CUDA graph: it would leave its
  /// conditional behind, or run although a callback has ended the run.
  void order_around_splits(merge::Tasks& tasks) const {
    std::optional<std::uint32_t> latest;
    for (std::uint32_t at = 0; at < tasks.size(); ++at) {
      merge::Task& task = tasks[at];
      if (latest) task.dependencies.push_back(*latest);
      if (task.source == runtime::no_parent || !splits_graph(ops_[task.source].op)) continue;
      for (std::uint32_t earlier = latest.value_or(0); earlier < at; ++earlier)
        task.dependencies.push_back(earlier);
      latest = at;
    }
  }

  /// Keeps the edges linear in the graph's size, by a junction between many tasks and many that follow them.
  static TaskIds narrow(TaskIds ends, std::size_t followers, merge::Tasks& tasks) {
    constexpr std::size_t many = 16;
    constexpr std::size_t most_carried = 256;
    if (std::min(ends.size(), followers) <= many && ends.size() <= most_carried) return ends;
    tasks.push_back({.dependencies = {ends.begin(), ends.end()}});
    return {static_cast<std::uint32_t>(tasks.size() - 1)};
  }

  const runtime::OpGraph& ops_;
  std::map<OpIndex, std::vector<OpIndex>> inside_;
  std::vector<TaskIds> ends_;
  std::vector<std::size_t> followers_;
};

}  // namespace

void prune(Optimization& optimization) {
  optimization.tasks = Pruner{optimization.ops}.run(runtime::no_parent);
}

}  // namespace hotgraph::passes
