#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/api/ops.hpp"
#include "runtime/cpu/event.hpp"
#include "runtime/cpu/worker.hpp"

namespace hotgraph::cpu {

/// The event records that one launch completes or waits for, in op order. As in CUDA, which record a wait
/// refers to is decided when the graph is launched.
class LaunchEvents {
 public:
  LaunchEvents() = default;
  LaunchEvents(const LaunchEvents&) = delete;
  LaunchEvents& operator=(const LaunchEvents&) = delete;
  /// Completes the records that a stopped launch did not get to, so that nobody waits for them for ever.
  ~LaunchEvents();

  /// Does nothing unless `op` is an enabled record or wait.
  void add(const runtime::Op& op);
  /// Runs the next event op.
  void pass(const std::atomic<bool>& cancel);

 private:
  struct Step {
    std::shared_ptr<Record> record;
    bool waits{};
  };

  std::vector<Step> steps_;
  std::size_t next_ = 0;
};

/// Runs an enabled op that holds no others.
void run_leaf(const std::string& name, const runtime::Op& op, LaunchEvents& events,
              const TaskContext& context);

/// The worker's own copy of a graph. Updates reach it through the queue, so each launch finds the ops that it
/// was launched with. Once made, only the worker's thread uses it.
class Program {
 public:
  explicit Program(const runtime::OpGraph& graph);

  void replace(runtime::OpIndex index, runtime::Op op);
  void rename(runtime::OpIndex index, const std::string& name) { nodes_[index].name = name; }
  void launch(LaunchEvents& events, const TaskContext& context);

 private:
  struct Node {
    std::string name;
    runtime::Op op;
    runtime::OpIndex end{};  ///< Just past the ops inside it.
    std::uint32_t value{};   ///< Of a conditional. Its address is the handle.
  };

  void run_range(runtime::OpIndex begin, runtime::OpIndex end, LaunchEvents& events,
                 const TaskContext& context);
  void run_conditional(runtime::OpIndex index, LaunchEvents& events, const TaskContext& context);

  std::vector<Node> nodes_;
  std::vector<runtime::OpIndex> conditionals_;
};

}  // namespace hotgraph::cpu
