#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "engine/live/agreement.hpp"
#include "engine/live/fused_executable.hpp"
#include "engine/live/graph_mutex.hpp"
#include "engine/live/node_owner.hpp"
#include "engine/live/patcher.hpp"
#include "runtime/support/fork.hpp"

namespace hotgraph::detail {

/// What a `Param` handle remembers. It is read and written under its graph's lock.
struct ParamKey {
  std::string name;
  std::uint64_t build_number{};
  const dsl::Param* param{};
  plan::CellId cell{};
};

/// The state behind a `Graph`, whose members these mirror. Each takes the graph's lock, and none holds it
/// while it compiles a pipeline's code or waits for launches, apart from `step`. Its members are in three
/// files: updates, running, and buffers.
class LiveGraph final : public NodeOwner {
 public:
  class Exclusive;

  LiveGraph(std::shared_ptr<EngineState> engine, Recipe recipe);

  [[nodiscard]] const runtime::OwnerProcess& home() const { return home_; }

  // live_updates.cpp
  UpdateReport apply(const Changes& changes, UpdateOptions options) override;
  UpdateReport set(std::string_view name, Value value, UpdateOptions options);
  UpdateReport set(ParamKey& key, Value value, UpdateOptions options);
  UpdateReport update(const Definition& definition, UpdateOptions options);
  UpdateReport reload(UpdateOptions options);
  [[nodiscard]] Value get(std::string_view name);
  [[nodiscard]] Value get(ParamKey& key);
  [[nodiscard]] dsl::NodePtr find_node(const std::string& path) override;
  [[nodiscard]] Field current_fields(const std::string& path) override;
  [[nodiscard]] bool is_enabled(const std::string& path) override;
  [[nodiscard]] std::vector<std::filesystem::path> sources();

  // live_running.cpp
  void launch(std::optional<Stream> stream);
  void follow(Stream stream);
  void precede(Stream stream);
  void step();
  void sync();
  [[nodiscard]] bool flush(std::chrono::milliseconds patience);
  void cancel() noexcept;
  /// A flag that the next `cancel` sets.
  [[nodiscard]] const std::atomic<bool>& next_cancel() {
    stop_saving_ = false;
    return stop_saving_;
  }
  [[nodiscard]] Stats stats();
  [[nodiscard]] std::vector<DataFile> data_files(const ParamValues& params, std::uint64_t launches);
  [[nodiscard]] Description describe();
  [[nodiscard]] std::shared_ptr<runtime::Event> event(std::string_view name);

  // live_buffers.cpp
  using Destination = std::function<std::span<std::byte>(const BufferInfo&)>;
  void read(std::string_view buffer, const Destination& destination);
  void write(std::string_view buffer, ElementType type, std::span<const std::byte> bytes);
  void reset(const std::vector<std::string>* buffers);
  [[nodiscard]] BufferInfo describe(std::string_view buffer);
  [[nodiscard]] ExportedBuffer export_buffer(std::string_view name);
  [[nodiscard]] std::vector<CheckResult> check();

 private:
  using Lock = GraphLock;

  /// Throws inside a callback, where waiting could mean waiting for oneself, and in a child of `fork`.
  void check_caller() const;
  [[nodiscard]] Lock lock();
  /// Waits until no other update may be compiling, and lets go of `held` meanwhile.
  [[nodiscard]] std::unique_lock<std::mutex> take_turn_to_compile(Lock& held);

  /// Runs one round of the patcher. Returns false when the change has to go through `replan`.
  template <class Round>
  bool patch(UpdateReport& report, UpdateOptions options, Round round);
  /// The same, for the value of `launch`.
  bool patch_launch(std::int64_t number);
  UpdateReport set_param(Lock& held, const dsl::Param& param, plan::CellId cell, Value value,
                         UpdateOptions options);
  UpdateReport replan_with(Lock& held, const Changes& changes, UpdateOptions options);
  UpdateReport replace_definition(Definition definition, UpdateOptions options, Diagnostics diagnostics);
  /// Makes a new build, and moves the executable over to it: in place if it fits, and otherwise by
  /// instantiating. `vet` may refuse the new build, or say why it does not fit.
  UpdateReport replan(Recipe recipe, UpdateOptions options, Diagnostics diagnostics = {},
                      const std::function<void(const Build&, std::optional<plan::Misfit>&)>& vet = {});
  [[nodiscard]] std::vector<plan::NodeId> move_executable_to(Build& next, runtime::OpGraph& ops);
  /// Corrects `report` if the backend could make the latest update only by instantiating again.
  void report_any_rebuild(const plan::Plan& plan, UpdateReport& report) const;
  void refresh(ParamKey& key);

  /// Brings the nodes that use `launch` and the modules' constants up to date.
  void prepare_launch();
  void step_through(plan::NodeId first, plan::NodeId end);
  void step_conditional(plan::NodeId id);
  void step_leaf(const plan::Node& node);
  /// Takes the fault that a generated kernel has recorded.
  [[nodiscard]] std::optional<LaunchError> fault();
  /// If `error` is fatal and a node failed before it, throws that failure, which is the likelier cause.
  void throw_earlier_failure(const Error& error);
  /// Waits for all queued work, and throws its failures. `released`, if given, is let go for the wait.
  void wait_for_queue(Lock* released);
  void sync(Lock& held);
  /// Syncs, and takes the lock with no launch queued, unless other threads keep launching.
  [[nodiscard]] Lock lock_when_idle();
  [[nodiscard]] Description describe_held() const;
  void reset_held(const std::vector<std::string>* buffers);
  /// Takes over steps that are no longer to be undone, and sends those that the device takes now.
  void commit_resets(std::deque<std::function<void()>> steps);
  void send_resets();
  /// The value of `launch` by which updates are judged.
  [[nodiscard]] std::int64_t latest_launch() const { return launch_number_ > 0 ? launch_number_ - 1 : 0; }

  /// Waits until the device has all the work, if others can see its events or messages.
  void flush_if_watched();

  runtime::OwnerProcess home_;
  Workshop shop_;
  Agreement agreement_{shop_.engine().options().communicator};
  GraphMutex mutex_;
  std::mutex turn_to_compile_;  ///< Never waited for under `mutex_`.
  std::unique_ptr<Build> build_;
  std::unique_ptr<FusedExecutable> executable_;
  std::optional<Patcher> patcher_;
  std::uint64_t build_number_ = 0;
  std::int64_t launch_number_ = 0;
  Stats stats_;
  bool has_lent_events_ = false;
  /// What a `reset` or a reload has decided and the device has yet to be given.
  std::deque<std::function<void()>> unsent_resets_;
  std::vector<std::filesystem::path> sources_of_failed_reload_;
  std::atomic<bool> stop_stepping_ = false;
  std::atomic<bool> stop_saving_ = false;
};

template <class Round>
bool LiveGraph::patch(UpdateReport& report, UpdateOptions options, Round round) {
  try {
    if (!unsent_resets_.empty()) send_resets();
    if (build_->plan.cells[plan::Cells::launch].value.scalar != Value{latest_launch()})
      patcher_->set(plan::Cells::launch, latest_launch());
    round(*patcher_);
    if (patcher_->finish(report)) {
      stats_.node_updates += patcher_->updated_ops();
      report_any_rebuild(build_->plan, report);
      return true;
    }
  } catch (const UpdateRefused&) {
    patcher_->roll_back();
    if (!options.allow_rebuild) throw;
  } catch (...) {
    patcher_->roll_back();
    throw;
  }
  patcher_->roll_back();
  return false;
}

}  // namespace hotgraph::detail
