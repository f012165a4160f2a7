#include "engine/update/updater.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <functional>
#include <iterator>
#include <numeric>

#include "compiler/nodes/host.hpp"
#include "engine/instance/data_files.hpp"
#include "engine/instance/filler.hpp"

namespace hotgraph::detail {
namespace {

/// An update compiles its modules, then its generated kernels, and perhaps other fusions for a rebuild. Many
/// more batches mean that other threads keep changing what it needs, and then it keeps the lock.
constexpr std::size_t most_unlocked_batches = 6;

void report_rebuild(const ir::Plan& plan, const passes::RebuildReason& cause, UpdateReport& report) {
  std::vector<ir::NodeId> all(plan.nodes.size());
  std::iota(all.begin(), all.end(), 0);
  report.in_place = false;
  report.nodes = names_of(plan, all);
  report.reason = fmt::format("node '{}': {}", cause.node, cause.reason);
}

/// Why the graph has to be instantiated again, in the terms of what the caller did.
passes::RebuildReason explain_rebuild(const Update& update) {
  passes::RebuildReason reason =
      update.obstacle ? *update.obstacle : update.draft->compilation.rebuild_reason.value();
  if (update.edited.size() == 1 && !update.sets_params) reason.node = update.edited.front();
  return reason;
}

/// Releases a lock, if given one, until the end of the scope.
class Unlocked {
 public:
  explicit Unlocked(GraphLock* held) : held_(held) {
    if (held_ != nullptr) held_->unlock();
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    if (held_ != nullptr) held_->lock();
  }

 private:
  GraphLock* held_;
};

}  // namespace

void GraphState::commit_resets(std::deque<std::function<void()>> steps) {
  unsent_resets = std::move(steps);
  try {
    send_resets();
  } catch (const DeviceError& error) {
    if (error.fatal()) throw;
    session.engine().warn(fmt::format("the reset will be finished at the next call: {}", error.what()));
  }
}

Updater::StoreLoan::StoreLoan(GraphState& graph, Update& update) : session_(graph.session) {
  // Ranks must record their messages equally often.
  if (update.held == nullptr || graph.launchers.is_this_thread_alone() ||
      session_.engine().options().communicator.size() > 1)
    return;
  update.resources.rewind();
  session_.store = &update.resources;
  session_.do_others_launch = graph.launchers.has_another_thread();
}

void Updater::set(ir::CellId input, Value value) {
  set_cells_.push_back(input);
  graph_.program->plan.values.assign(input, value, dirty_, journal_);
}

void Updater::stage(const Changes& changes) {
  Program& program = *graph_.program;
  for (const auto& [name, value] : changes.params) {
    const Value accepted = dsl::accept_value(find_param(*program.plan.document, name), value);
    set(program.plan.find(name), accepted);
  }
  for (const auto& [name, callback] : changes.callbacks) {
    journal_.put(program.spec.definition.callbacks, name, callback);
    for (const ir::Node& node : program.plan.nodes) {
      const auto* host =
          node.source->kind->role == nodes::Role::host_side ? node.source->as<nodes::HostNode>() : nullptr;
      if (host != nullptr && host->callback.text == name) stale_paths_.push_back(node.path);
    }
  }
  for (const auto& [path, edit] : changes.edits) stage_edit(path, edit);
  for (const auto& [buffer, memory] : changes.memory) new_memory_[buffer] = memory;
  for (const auto& [name, event] : changes.events) new_events_[name] = event;
}

void Updater::stage_edit(const std::string& path, const NodeEdit& edit) {
  Definition& definition = graph_.program->spec.definition;
  const dsl::NodePtr before = dsl::find_node(*definition.document, definition.edits, path);
  const dsl::NodePtr source = definition.edited(path, edit);
  if (source->as<nodes::ContainerNode>() != nullptr && !dsl::differ_in_enabled_alone(*before, *source))
    needs_new_plan_ = true;
  for (const std::string& inner : dsl::outdated_edits(*definition.document, definition.edits, path, *source))
    journal_.put(definition.edits, inner, std::nullopt);
  journal_.put(definition.edits, path, source);
  if (source->as<nodes::HostNode>() != nullptr && !definition.uses_own_callback(path))
    journal_.put(definition.callbacks, own_callback_name(path), std::nullopt);
  edited_.push_back(path);
  stale_paths_.push_back(path);
}

void Updater::replace(GraphSpec spec, Diagnostics mistakes) {
  needs_new_plan_ = true;
  replacement_.emplace(std::move(spec), std::move(mistakes));
}

bool Updater::begin(Update& update) {
  graph_.send_resets();
  if (update.draft && update.drafted_at == graph_.version) return false;
  update.draft.reset();
  update.obstacle.reset();
  // An update is judged by the latest launch.
  if (graph_.program)
    graph_.program->plan.values.assign(ir::ValueGraph::launch,
                                       std::max<std::int64_t>(graph_.launch_number - 1, 0), dirty_, journal_);
  return true;
}

bool Updater::attempt(Update& update) {
  if (update.draft) return finish_draft(update);
  if (!needs_new_plan_) prepare_dirty_nodes(update);
  if (update.code.is_lacking() || update.resources.is_lacking()) return false;
  if (!needs_new_plan_) {
    Instance& live = *graph_.instance;
    std::optional<passes::RebuildReason> refusal = diff_.finish(live, live);
    if (!refusal) {
      if (!resized_from_.empty() && !fill_resized_buffers()) return false;
      refusal = commit_diff(update, live);
    }
    if (!refusal) {
      if (constants_) live.modules.set_constants(std::move(*constants_));
      for (const ir::CellId cell : set_cells_) graph_.program->was_set[cell] = true;
      journal_.commit();
      if (!resized_from_.empty() || !new_memory_.empty()) graph_.drop_timed_copies();
      forget_staged();
      ++graph_.version;
      return true;
    }
    if (!update.options.allow_rebuild) throw UpdateRefused(refusal->node, refusal->reason);
  }
  start_draft(update);
  return finish_draft(update);
}

bool Updater::fill_resized_buffers() {
  Instance& live = *graph_.instance;
  Filler filler{graph_.session, live.plan};
  std::vector<Filler::Step> fills;
  fills.reserve(resized_from_.size());
  for (const auto& [id, old] : resized_from_)
    fills.push_back(filler.fill(id, live.storage[id], &old, live.modules));
  if (graph_.session.is_lacking()) return false;
  for (const Filler::Step& fill : fills) fill();
  return true;
}

void Updater::start_draft(Update& update) {
  // `launch` has reached a define or a loop bound through a child's `with`.
  if (update.only_follows_launch) {
    throw InputError(update.obstacle ? fmt::format("node '{}' cannot follow 'launch': {}",
                                                   update.obstacle->node, update.obstacle->reason)
                                     : "the 'defines' of a module cannot follow 'launch'");
  }
  auto [spec, mistakes] = replacement_ ? std::move(*replacement_)
                                       : std::pair{graph_.program->current_spec(set_cells_), Diagnostics{}};
  spec.memory.merge(new_memory_);
  spec.events.merge(new_events_);
  update.edited = edited_;
  update.sets_params = !set_cells_.empty();
  update.report = {};
  roll_back();
  update.resources.rewind();
  update.draft = std::make_unique<Draft>(graph_.session, std::move(spec), graph_.instance.get(), graph_.ranks,
                                         update.code, std::move(mistakes));
  update.draft->compilation.may_rebuild = update.options.allow_rebuild;
  update.drafted_at = graph_.version;
}

bool Updater::finish_draft(Update& update) {
  Draft& draft = *update.draft;
  passes::Compilation& compilation = draft.compilation;
  while (passes::run_passes(compilation, "compile-generated") && bind_draft(update)) {
    if (!compilation.is_fitted()) {
      if (commit_rebuild(update)) return true;
      break;
    }
    Instance& live = *graph_.instance;
    diff_draft(update);
    std::optional<passes::RebuildReason> refusal = diff_.finish(live, *draft.instance);
    if (!refusal) {
      auto refills = draft.instance->fill_new_memory(&live);
      if (update.resources.is_lacking()) break;
      refusal = commit_diff(update, *draft.instance);
      if (!refusal) {
        take_over_executable(draft);
        adopt_draft(update);
        graph_.commit_resets(std::move(refills));
        return true;
      }
      draft.drop_instance();
    }
    diff_.clear();
    diff_.forget_names();
    compilation.reject_placement(refusal);
  }
  // Other threads are about to have the graph, whose instance this one has copied from.
  draft.drop_instance();
  return false;
}

bool Updater::bind_draft(Update& update) {
  Draft& draft = *update.draft;
  const ir::Plan& plan = draft.program->plan;
  if (draft.compilation.rereads_sources) {
    std::vector<std::filesystem::path>& sources = graph_.sources_of_failed_reload;
    std::ranges::copy(passes::module_sources(plan), std::back_inserter(sources));
    if (update.options.follow_inputs)
      std::ranges::transform(declared_files(plan), std::back_inserter(sources), &DataFile::path);
  }
  if (!draft.bind()) return false;
  for (const std::string& path : update.edited) {
    if (draft.program->spec.definition.edits.contains(path)) (void)draft.program->find_nodes(path);
  }
  return true;
}

void Updater::diff_draft(Update& update) {
  Instance& live = *graph_.instance;
  const ir::Plan& plan = update.draft->program->plan;
  graph_.optimizer.settle(live);
  for (ir::NodeId id = 0; id < plan.nodes.size(); ++id) {
    const ir::Node& node = plan.nodes[id];
    for (ir::OpIndex op = node.first_op - node.clear_ops; op < node.first_op + node.op_count; ++op) {
      // A copy, since a rebuild takes the ops as they are.
      runtime::Op bound = update.draft->compilation.ops[op].op;
      diff_.offer(live, id, op, bound);
    }
  }
  for (const auto& part : live.parts) diff_.touch_chain(part.first);
}

void Updater::take_over_executable(Draft& draft) {
  Instance& live = *graph_.instance;
  runtime::OpGraph& ops = draft.compilation.ops;
  for (ir::OpIndex op = 0; op < ops.size(); ++op) {
    if (ops[op].name == live.running()[op].name) continue;
    live.executable->rename(op, std::move(ops[op].name));
    graph_.optimizer.restart();
  }
  draft.instance->executable = std::move(live.executable);
  draft.instance->parts = std::move(live.parts);
}

// New memory has been filled by now, before any op points at it.
std::optional<passes::RebuildReason> Updater::commit_diff(Update& update, Instance& next) {
  Instance& live = *graph_.instance;
  if (&next != &live) diff_.forget_names();
  update.report.nodes = diff_.node_names(next.plan);
  std::optional<runtime::Reinstantiation> again;
  try {
    again = diff_.apply(live);
  } catch (const UpdateRefused& failure) {
    // Only the driver knows for sure which kernels of a library it takes in place of others.
    update.resources.clear();
    return {{failure.node(), failure.reason()}};
  }
  graph_.stats.node_updates += diff_.op_count();
  if (again)
    report_rebuild(next.plan, {next.plan.nodes[next.plan.schedule.owners[again->op]].path, again->reason},
                   update.report);
  return std::nullopt;
}

bool Updater::commit_rebuild(Update& update) {
  Draft& draft = *update.draft;
  const Instance* live = graph_.instance.get();
  if (live != nullptr) {
    const passes::RebuildReason reason = explain_rebuild(update);
    if (!update.options.allow_rebuild) throw UpdateRefused(reason.node, reason.reason);
    report_rebuild(draft.program->plan, reason, update.report);
  }
  auto refills = draft.instance->fill_new_memory(live);
  if (update.resources.is_lacking()) return false;
  (void)passes::run_passes(draft.compilation);
  draft.instance->executable = graph_.session.queue().instantiate(std::move(draft.compilation.ops));
  draft.instance->parts = std::move(draft.compilation.parts);
  graph_.optimizer.restart();
  if (live != nullptr) graph_.stats.instantiations += live->executable->instantiations();
  adopt_draft(update);
  graph_.commit_resets(std::move(refills));
  return true;
}

void Updater::adopt_draft(Update& update) {
  UpdateReport& differences = update.draft->instance->differences;
  differences.in_place = update.report.in_place;
  differences.nodes = update.report.nodes;
  differences.reason = std::move(update.report.reason);
  update.report = std::move(differences);

  forget_staged();
  diff_.forget_routes();
  if (!update.draft->compilation.is_fitted()) diff_.forget_names();
  dependencies_.reset();
  // Unlike the rest of the old instance, it needs the lock.
  if (graph_.instance) graph_.instance->executable.reset();
  graph_.instance.swap(update.draft->instance);
  graph_.program.swap(update.draft->program);
  Program& program = *graph_.program;
  program.spec.memory.clear();
  program.spec.events.clear();
  program.was_set.resize(program.plan.values.size());
  planned_kernels_ = program.plan.kernels.size();
  graph_.drop_timed_copies();
  ++graph_.plan_number;
  ++graph_.version;
}

GraphLock Updater::take_turn(GraphLock& held) {
  const Unlocked unlocked{&held};
  return GraphLock{turn_};
}

void Updater::compile(Update& update) {
  update.report = {};
  if (update.held != nullptr && !update.turn) {
    // The graph may be another by then, and need other code.
    update.turn = take_turn(*update.held);
    return update.code.forget_lacking();
  }
  jit::CompileCounts counts;
  {
    const Unlocked unlocked{update.code.batches() < most_unlocked_batches ? update.held : nullptr};
    update.code.compile_lacking([&](auto requests, Diagnostics& mistakes) {
      return graph_.session.run_compiler(requests, counts, mistakes);
    });
  }
  graph_.session.add_counts(counts);
}

void Updater::make_resources(Update& update) {
  update.report = {};
  const Unlocked unlocked{update.held};
  update.resources.make_lacking();
}

void Updater::drop_replaced(Update& update) {
  const Unlocked unlocked{update.held};
  update.draft.reset();
}

void Updater::roll_back() noexcept {
  journal_.roll_back();
  forget_staged();
}

void Updater::forget_staged() noexcept {
  if (!stale_paths_.empty()) diff_.forget_routes();
  needs_new_plan_ = false;
  replacement_.reset();
  set_cells_.clear();
  edited_.clear();
  stale_paths_.clear();
  new_memory_.clear();
  new_events_.clear();
  dirty_.clear();
  dirty_nodes_.clear();
  with_other_accesses_.clear();
  resized_from_.clear();
  constants_.reset();
  diff_.clear();
}

}  // namespace hotgraph::detail
