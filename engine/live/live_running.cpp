#include <fmt/core.h>

#include <algorithm>

#include "engine/build/data_files.hpp"
#include "engine/build/describe.hpp"
#include "engine/build/fusions.hpp"
#include "engine/live/faults.hpp"
#include "engine/live/live_graph.hpp"

namespace hotgraph::detail {

void LiveGraph::check_caller() const {
  home_.require("the graph");
  if (runtime::inside_host_function()) throw InputError("a graph cannot be called from a host callback");
}

LiveGraph::Lock LiveGraph::lock() {
  check_caller();
  return Lock{mutex_};
}

void LiveGraph::prepare_launch() {
  const plan::Cell& counter = build_->plan.cells[plan::Cells::launch];
  const bool is_used = !counter.nodes.empty() || !counter.derived.empty();
  if (is_used && counter.value.scalar != Value{launch_number_} && !patch_launch(launch_number_)) {
    // It reached a define or a loop bound through a child's `with`.
    const std::optional<plan::Misfit> obstacle = patcher_->obstacle();
    throw InputError(
        obstacle ? fmt::format("node '{}' cannot follow 'launch': {}", obstacle->node, obstacle->reason)
                 : "the 'defines' of a module cannot follow 'launch'");
  }
  send_resets();
  build_->modules.send_constants();
  agreement_.confirm(*build_, build_number_ + stats_.node_updates);
}

void LiveGraph::launch(std::optional<Stream> stream) {
  const Lock held = lock();
  try {
    prepare_launch();
    executable_->launch(stream);
    agreement_.count_launch(shop_.queue());
  } catch (const DeviceError& error) {
    throw_earlier_failure(error);
    throw;
  }
  ++launch_number_;
  ++stats_.launches;
  flush_if_watched();
}

bool LiveGraph::flush(std::chrono::milliseconds patience) {
  check_caller();
  return shop_.queue().flush(patience);
}

void LiveGraph::flush_if_watched() {
  if (shop_.queue().flush({})) return;
  const auto is_bound = [](const auto& slot) { return slot.is_bound; };
  const bool is_watched = has_lent_events_ || std::ranges::any_of(build_->events, is_bound) ||
                          shop_.engine().options().communicator.size() > 1;
  while (is_watched && !shop_.queue().flush(std::chrono::hours{1})) {
  }
}

void LiveGraph::follow(Stream stream) {
  const Lock held = lock();
  shop_.queue().follow(stream);
}

void LiveGraph::precede(Stream stream) {
  const Lock held = lock();
  send_resets();
  shop_.queue().precede(stream);
}

std::optional<LaunchError> LiveGraph::fault() {
  const auto& record = build_->existing_fault_record();
  return record ? take_fault(build_->plan, *record, shop_.queue()) : std::nullopt;
}

void LiveGraph::throw_earlier_failure(const Error& error) {
  if (!error.fatal()) return;
  std::optional<LaunchError> first = shop_.queue().take_failure();
  if (!first) first = fault();
  if (!first) return;
  first->add_note("all work on the GPU has since stopped, as it does before an NCCL message: " +
                  error.message());
  first->mark_fatal();
  throw LaunchError(std::move(*first));
}

void LiveGraph::wait_for_queue(Lock* released) {
  try {
    const std::shared_ptr<runtime::Fence> fence = shop_.queue().fence();
    if (released != nullptr) released->unlock();
    fence->wait();
  } catch (Error& error) {
    if (released != nullptr && !released->owns_lock()) released->lock();
    agreement_.count_failure();
    throw_earlier_failure(error);
    // Left in the record, it would have the host nodes of the next launches skipped.
    if (const auto also = error.fatal() ? std::nullopt : fault()) error.add_note(also->message());
    // A reduction that was stopped half way has left its count of finished blocks behind.
    if (!error.fatal() && build_->scratch()) shop_.clear(build_->scratch());
    if (!error.fatal() && executable_->scratch()) shop_.clear(executable_->scratch());
    throw;
  }
  if (released != nullptr) released->lock();
  if (auto error = fault()) {
    agreement_.count_failure();
    throw LaunchError(std::move(*error));
  }
}

void LiveGraph::sync() {
  Lock held = lock();
  sync(held);
}

void LiveGraph::sync(Lock& held) {
  send_resets();
  wait_for_queue(&held);
}

LiveGraph::Lock LiveGraph::lock_when_idle() {
  constexpr int most_tries = 4;
  Lock held = lock();
  for (int tries = 0; tries < most_tries; ++tries) {
    const std::uint64_t launches = stats_.launches;
    sync(held);
    if (stats_.launches == launches) break;
  }
  send_resets();
  return held;
}

void LiveGraph::cancel() noexcept {
  if (!home_.is_current()) return;
  stop_stepping_ = true;
  stop_saving_ = true;
  shop_.queue().cancel();
}

void LiveGraph::step() {
  stop_stepping_ = false;
  const Lock held = lock_when_idle();
  prepare_launch();
  ++launch_number_;
  ++stats_.launches;
  step_through(0, static_cast<plan::NodeId>(build_->plan.nodes.size()));
}

void LiveGraph::step_through(plan::NodeId first, plan::NodeId end) {
  for (plan::NodeId id = first; id < end;) {
    const plan::Node& node = build_->plan.nodes[id];
    if (node.nesting == plan::Nesting::leaf) step_leaf(node);
    if (node.nesting == plan::Nesting::conditional) step_conditional(id);
    id = node.nesting == plan::Nesting::conditional ? node.end : id + 1;
  }
}

void LiveGraph::step_conditional(plan::NodeId id) {
  using Kind = runtime::ConditionalOp::Kind;
  const plan::Plan& plan = build_->plan;
  const plan::Node& node = plan.nodes[id];
  if (!plan.is_enabled(node)) return;
  const auto decision = [&] {
    std::uint32_t value = 0;
    shop_.queue().read(
        {build_->scratch(), std::get<plan::GroupWork>(node.work).decision_offset, sizeof value},
        std::as_writable_bytes(std::span{&value, 1}));
    return value;
  };
  if (node.conditional == Kind::loop) {
    while (decision() != 0) step_through(id + 1, node.end);
    return;
  }
  std::uint32_t skipped = node.conditional == Kind::branch ? std::uint32_t{decision() == 0} : decision();
  plan::NodeId body = id + 1;
  for (; body < node.end && skipped > 0; --skipped) body = plan.nodes[body].end;
  if (body < node.end) step_through(body, plan.nodes[body].end);
}

void LiveGraph::step_leaf(const plan::Node& node) {
  for (const runtime::OpNode& part : std::span{executable_->graph()}.subspan(node.first_op, node.op_count)) {
    if (stop_stepping_) throw Cancelled{};
    if (!part.op.enabled) continue;
    runtime::Op op = part.op;
    // Outside a graph there is no conditional node to steer.
    if (auto* launch = std::get_if<runtime::KernelOp>(&op.work)) launch->handles.clear();
    try {
      shop_.queue().run(node.path, op);
      wait_for_queue(nullptr);
    } catch (DeviceError& error) {
      error.add_note(fmt::format("this happened in node '{}'", node.path));
      throw;
    }
  }
}

Stats LiveGraph::stats() {
  const Lock held = lock();
  Stats now = stats_;
  now.instantiations += executable_->instantiations();
  now.compilations = shop_.counts().compilations;
  now.cache_hits = shop_.counts().cache_hits;
  return now;
}

Description LiveGraph::describe() {
  const Lock held = lock();
  return describe_held();
}

Description LiveGraph::describe_held() const {
  Description description = detail::describe(build_->plan);
  description.fused = describe_fusions(build_->plan, executable_->graph(), executable_->running());
  return description;
}

std::vector<DataFile> LiveGraph::data_files(const ParamValues& params, std::uint64_t launches) {
  Lock held = lock();
  std::vector<DataFile> files = declared_files(build_->plan);
  if (!build_->plan.document->footprint.host_side && build_->definition.edits.empty()) return files;
  plan::Plan plan = build_->expand_with(params);
  held.unlock();
  std::ranges::move(files_of_nodes(std::move(plan), launches), std::back_inserter(files));
  return files;
}

std::shared_ptr<runtime::Event> LiveGraph::event(std::string_view name) {
  const Lock held = lock();
  std::shared_ptr<runtime::Event> lent = build_->event(build_->find_event(name));
  has_lent_events_ = true;
  flush_if_watched();
  return lent;
}

}  // namespace hotgraph::detail
