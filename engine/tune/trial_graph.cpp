#include "engine/tune/trial_graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <map>
#include <thread>

#include "compiler/nodes/host.hpp"
#include "engine/instance/data_files.hpp"
#include "runtime/support/thread_pool.hpp"

namespace hotgraph::detail {
namespace {

/// Holds a queue's later work back while it lives, so that the GPU never waits for the host between two
/// events. It gives up after a moment, since some CUDA calls wait for the stream.
class LaunchGate {
 public:
  explicit LaunchGate(runtime::Queue& queue) {
    const auto hold = [is_open = is_open_] {
      const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds{2};
      while (!*is_open && std::chrono::steady_clock::now() < end) std::this_thread::yield();
    };
    queue.run("the tuner's gate",
              {runtime::HostOp{std::make_shared<runtime::PlainHostFunction>(hold)}, true});
  }
  LaunchGate(const LaunchGate&) = delete;
  LaunchGate& operator=(const LaunchGate&) = delete;
  ~LaunchGate() { *is_open_ = true; }

 private:
  std::shared_ptr<std::atomic<bool>> is_open_ = std::make_shared<std::atomic<bool>>();
};

/// Throws what a new graph would, short of allocating anything.
std::unique_ptr<Program> plan_afresh(Session& session, const GraphSpec& spec) {
  passes::CodeStore code;
  RankValidator ranks{session.engine().options().communicator};
  Draft draft{session, spec, nullptr, ranks, code, {}};
  draft.run_passes("fuse");
  draft.compilation.diagnostics.throw_if_any();
  return std::move(draft.program);
}

/// Throws `InputError` if a `load` would miss what an earlier `save`, once disabled, should have written.
void refuse_saved_inputs(const ir::Plan& plan) {
  std::map<std::filesystem::path, std::string> savers;
  for (const DataFile& file : files_of_nodes(plan)) {
    std::error_code unknown;
    const std::filesystem::path path = std::filesystem::weakly_canonical(file.path, unknown);
    if (file.use == DataFile::Use::save) {
      savers.try_emplace(path, file.user);
    } else if (savers.contains(path)) {
      throw InputError(fmt::format(
          "node '{}' loads '{}' from node '{}', but tuning saves nothing; pass the data in a buffer",
          file.user, file.path.string(), savers.at(path)));
    }
  }
}

}  // namespace

TrialGraph::TrialGraph(LiveGraph& original, std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)) {
  std::optional<LiveGraph::Exclusive> held{std::in_place, original};
  engine_ = {std::shared_ptr<void>{}, &held->session().engine()};
  if (engine_->options().communicator.size() > 1)
    throw InputError("a graph that several ranks run together cannot be tuned");
  is_interpreted_ = held->session().target().interpreted;
  GraphSpec spec = held->instance().program.current_spec();
  spec.launch = 0;
  start_.emplace(held->instance());
  start_->share_inputs(held->instance().plan, spec);
  held.reset();
  start_afresh(std::move(spec));
}

void TrialGraph::start_afresh(GraphSpec spec) {
  graph_ = std::make_unique<LiveGraph>(engine_, std::move(spec));
  LiveGraph::Exclusive held{*graph_};
  start_->follow(held.session(), held.instance(), true);
}

void TrialGraph::compile_ahead(std::span<const ParamValues> points) {
  LiveGraph::Exclusive held{*graph_};
  Session& session = held.session();
  // Variants of one module may share the code of another.
  std::map<std::pair<std::string, decltype(jit::ModuleRequest::defines)>, jit::ModuleRequest> distinct;
  for (const ParamValues& point : points) {
    GraphSpec spec = held.instance().program.current_spec();
    for (const auto& [name, value] : point) spec.set_param(name, value);
    passes::CodeStore code;
    RankValidator ranks{session.engine().options().communicator};
    try {
      Draft draft{session, std::move(spec), &held.instance(), ranks, code, {}};
      if (passes::run_passes(draft.compilation, "compile")) continue;
    } catch (const InputError&) {
      continue;
    }
    code.compile_lacking([&](std::span<const jit::ModuleRequest> requests, Diagnostics& /*mistakes*/) {
      for (const jit::ModuleRequest& request : requests)
        distinct.try_emplace({request.name, request.defines}, request);
      return passes::CodeStore::Modules{};
    });
  }
  std::vector<const jit::ModuleRequest*> requests;
  requests.reserve(distinct.size());
  for (const auto& entry : distinct) requests.push_back(&entry.second);
  // One call for all of them would link them one by one.
  parallel_for(requests.size(), [&](std::size_t k) {
    jit::CompileCounts counts;
    Diagnostics mistakes;
    try {
      (void)session.run_compiler({requests[k], 1}, counts, mistakes);
    } catch (const Error&) {
      // It comes up again at its point.
    }
  });
}

void TrialGraph::set(const ParamValues& point) {
  bool is_refused = false;
  try {
    const UpdateReport report = graph_->apply(
        {.params = point, .edits = {}, .memory = {}, .events = {}, .callbacks = {}}, {.allow_rebuild = true});
    has_untried_sizes_ = has_untried_sizes_ || !report.resized.empty();
    if (!has_untried_sizes_) return;
  } catch (const InputError&) {
    is_refused = true;
  }
  std::optional<LiveGraph::Exclusive> held{std::in_place, *graph_};
  GraphSpec spec = held->instance().program.current_spec();
  for (const auto& [name, value] : point) spec.set_param(name, value);
  const std::unique_ptr<Program> fresh = plan_afresh(held->session(), spec);
  held.reset();
  if (is_refused) {
    start_->share_inputs(fresh->plan, spec);
    start_afresh(std::move(spec));
  }
  has_untried_sizes_ = false;
}

void TrialGraph::disable_observers() {
  Changes changes;
  Changes savers;
  {
    LiveGraph::Exclusive held{*graph_};
    const ir::Plan& plan = held.instance().plan;
    refuse_saved_inputs(plan);
    for (const ir::Node& node : plan.nodes) {
      if (node.source->kind->role != nodes::Role::host_side) continue;
      const auto* host = node.source->as<nodes::HostNode>();
      if (host == nullptr || !plan.is_enabled(node)) continue;
      if (std::ranges::none_of(node.operands, [](const ir::Operand& operand) { return operand.writes; })) {
        changes.edits.emplace_back(node.path, NodeEdit{.enables = false});
        if (host->callback.text == "save") savers.edits.emplace_back(node.path, NodeEdit{.enables = true});
      } else if (host->callback.text != "load") {
        running_callbacks_.insert(node.path);
      }
    }
  }
  if (!changes.edits.empty()) graph_->apply(changes, {.allow_rebuild = true});
  enable_savers_ = std::move(savers);
}

double TrialGraph::move_to(const ParamValues& point) {
  // An optimized executable that was made for another point may still hold, and yet lack this one's merges.
  if (std::exchange(is_optimized_, false)) LiveGraph::Exclusive{*graph_}.optimizer().restart();
  // Which files a point saves depends on its own params.
  if (!enable_savers_.edits.empty())
    graph_->apply(std::exchange(enable_savers_, {}), {.allow_rebuild = true});
  set(point);
  disable_observers();
  std::optional<LiveGraph::Exclusive> held{std::in_place, *graph_};
  start_->follow(held->session(), held->instance());
  const runtime::OpGraph& ops = held->instance().running();
  const bool is_one_kernel = ops.size() == 1 && std::holds_alternative<runtime::KernelOp>(ops[0].op.work);
  const bool may_gain = held->optimizer().is_automatic() && !is_one_kernel;
  held.reset();

  const double first = launch(1).front();
  if (!may_gain) return first;
  LiveGraph::Exclusive{*graph_}.optimizer().restart(/*has_run=*/true);
  try {
    is_optimized_ = graph_->optimize();
  } catch (const Error& error) {
    // A run, too, would stay with the plain executable.
    if (error.fatal()) throw;
  }
  if (is_optimized_) (void)launch(1);
  return first;
}

std::vector<double> TrialGraph::launch(std::size_t count) {
  LiveGraph::Exclusive held{*graph_};
  Instance& instance = held.instance();
  while (events_.size() < 2 * count) events_.push_back(held.session().create_event());
  const auto record = [&](std::size_t event) {
    held.session().queue().run("the tuner's clock", {runtime::RecordOp{events_[event]}, true});
  };
  std::optional<LaunchGate> gate;
  if (count > 1 && !is_interpreted_) gate.emplace(held.session().queue());
  // The launch counter stays at 0, and the optimizer sees no launch that could start a build in the
  // background.
  for (std::size_t k = 0; k < count; ++k) {
    start_->restore(instance);
    record(2 * k);
    held.prepare_launch();
    if (is_optimized_) {
      held.optimizer().launch(instance, std::nullopt);
    } else {
      instance.executable->launch(std::nullopt);
    }
    record(2 * k + 1);
  }
  gate.reset();
  wait(held, *events_[2 * count - 1], count);
  std::vector<double> times(count);
  for (std::size_t k = 0; k < count; ++k)
    times[k] = 1000 * events_[2 * k + 1]->milliseconds_since(*events_[2 * k]);
  return times;
}

void TrialGraph::wait(LiveGraph::Exclusive& held, runtime::Event& end, std::size_t launches) {
  using Seconds = std::chrono::duration<double>;
  runtime::Queue& queue = held.session().queue();
  const auto ends_within = [&](Seconds limit, bool may_stop) {
    constexpr Seconds spinning{0.002};
    const auto start = std::chrono::steady_clock::now();
    for (;;) {
      // Before the look, or a launch that ends while this thread is held up would count as overdue.
      const Seconds waited = std::chrono::steady_clock::now() - start;
      if (queue.flush({}) && end.done()) return true;
      if (waited > limit || (may_stop && should_stop_())) return false;
      if (waited > spinning || is_interpreted_)
        std::this_thread::sleep_for(std::min(waited / 16, 5 * spinning));
    }
  };
  if (ends_within(Seconds{timeout * static_cast<double>(launches)}, true)) return held.sync();

  queue.cancel();
  if (should_stop_()) throw Cancelled{};
  DeviceError overdue{fmt::format("a launch did not end within the timeout of {:.3g} s", timeout)};
  if (!ends_within(Seconds{1}, false)) overdue.mark_fatal();
  try {
    if (!overdue.fatal()) held.sync();
  } catch (const Cancelled&) {
    // That is the `cancel` above.
  }
  throw DeviceError{overdue};
}

}  // namespace hotgraph::detail
