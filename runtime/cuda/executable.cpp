#include "runtime/cuda/executable.hpp"

#include <algorithm>
#include <optional>

#include "runtime/api/shadow_executable.hpp"
#include "runtime/cuda/event.hpp"
#include "runtime/cuda/graph_template.hpp"
#include "runtime/cuda/library/libraries.hpp"

namespace hotgraph::cuda {
namespace {

using runtime::OpIndex;
using runtime::Reinstantiation;

constexpr const char* updating = "updating node";

bool has_priority(const runtime::OpNode& node) {
  const auto* kernel = std::get_if<runtime::KernelOp>(&node.op.work);
  return kernel != nullptr && kernel->priority != 0;
}

/// The other nodes run their placeholder when they are disabled.
bool can_be_switched_off(const runtime::Op& op) {
  // A graph in which a cooperative kernel with a priority was switched off has been seen to fault.
  if (const auto* kernel = std::get_if<runtime::KernelOp>(&op.work))
    return !kernel->cooperative && kernel->priority == 0 && !kernel->is_deferred;
  return std::holds_alternative<runtime::CopyOp>(op.work) || std::holds_alternative<runtime::FillOp>(op.work);
}

/// All that the launches of a destroyed executable still use. The members are released last to first.
struct Parts {
  runtime::OpGraph ops;
  std::optional<GraphTemplate> graph_template;
  Owned<CUgraphExec> exec;
  Owned<CUevent> ordering_event;
  std::vector<bool> switched_off;
};

/// What the per-node setters have turned down during one update.
struct Refused {
  std::optional<OpIndex> node;  ///< The latest.
  bool copy = false;
  std::optional<Reinstantiation> needs_new_graph;  ///< A node has got work that it cannot run correctly.
};

class Executable final : public runtime::ShadowExecutable {
 public:
  Executable(std::shared_ptr<Timeline> timeline, std::shared_ptr<Placeholders> placeholders,
             runtime::OpGraph ops)
      : ShadowExecutable(std::move(ops)),
        timeline_(std::move(timeline)),
        placeholders_(std::move(placeholders)),
        parts_(instantiate()) {}

  ~Executable() override {
    parts_->ops = take_graph();
    timeline_->retire(std::move(parts_));
  }

  std::optional<Reinstantiation> update(std::span<runtime::OpChange> changes,
                                        std::span<runtime::ArgumentChange> arguments) override {
    return context_.run([&] { return ShadowExecutable::update(changes, arguments); });
  }

  [[nodiscard]] std::uint64_t instantiations() const override { return instantiations_; }

  void launch(std::optional<Stream> stream) override {
    if (!stream) return enqueue();
    // The launch stays on our stream, so that one stream orders everything, and is tied in at both ends.
    const CallerStream theirs = resolve_stream(context_, *stream);
    Owned<CUevent>& event = parts_->ordering_event;
    if (!event)
      event =
          context_.run([&] { return create_event(timeline_->shared_context(), CU_EVENT_DISABLE_TIMING); });
    follow(context_, timeline_->stream(), theirs, event.get());
    enqueue();
    follow(context_, theirs, timeline_->stream(), event.get());
  }

 private:
  [[nodiscard]] GraphTemplate& graph_template() { return *parts_->graph_template; }
  [[nodiscard]] CUgraphExec exec() const { return parts_->exec.get(); }

  [[nodiscard]] std::shared_ptr<Parts> instantiate() {
    const RelaxedCaptureMode relaxed{context_};
    auto parts = std::make_shared<Parts>();
    parts->graph_template.emplace(*timeline_, placeholders_, graph());
    const auto flags =
        std::ranges::any_of(graph(), has_priority) ? CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY : 0;
    CUgraphExec created{};
    context_.check(driver_.cuGraphInstantiateWithFlags(&created, parts->graph_template->graph(), flags),
                   "instantiating the graph");
    parts->exec = {created, {timeline_->shared_context(), driver_.cuGraphExecDestroy, "destroying a graph"}};
    parts->switched_off.resize(graph().size());
    for (OpIndex index = 0; index < graph().size(); ++index) set_switch(*parts, index);
    upload(created);
    return parts;
  }

  void upload(CUgraphExec uploaded) {
    const RelaxedCaptureMode relaxed{context_};
    timeline_->submit("uploading the graph", {},
                      [&](CUstream stream) { return driver_.cuGraphUpload(uploaded, stream); });
    needs_upload_ = false;
  }

  void enqueue() {
    const auto launch_on = [&](CUstream stream) { return driver_.cuGraphLaunch(exec(), stream); };
    context_.run([&] {
      if (needs_upload_) upload(exec());
      timeline_->submit("launching the graph", {}, launch_on);
    });
    count_launch();
  }

  void retire(OpIndex index) override {
    if (timeline_->reached(timeline_->submitted())) return;
    std::shared_ptr<const void> resources = graph_template().host_call(index);
    timeline_->retire(resources ? resources : std::make_shared<runtime::Op>(graph()[index].op));
  }

  void apply(OpIndex index) override {
    const runtime::Op& op = graph()[index].op;
    if (const auto* library = std::get_if<runtime::LibraryOp>(&op.work))
      return apply_library(index, *library);
    if (!is_leaf(op)) return;
    if (const char* reason = graph_template().admit(index, op)) {
      refused_.needs_new_graph = {index, reason};
      return;
    }
    CUresult status = set_in_executable(context_, exec(), graph_template().node(index),
                                        graph_template().params(graph(), index));
    if (is_deferred(op) && status == CUDA_SUCCESS) {
      needs_upload_ = true;
      status = set_in_executable(context_, exec(), graph_template().setter_node(index),
                                 graph_template().setter_params(graph(), index));
    }
    // CUDA does not promise that a node inside a child or a body can be addressed. Nor does it let a copy
    // move to every memory that the caller may have bound, such as that of another context.
    const bool is_copy = std::holds_alternative<runtime::CopyOp>(op.work);
    if (is_refusal(status) && (is_copy || is_inner(index))) {
      refused_.node = index;
      refused_.copy = refused_.copy || is_copy;
    } else {
      context_.check(status, updating, graph()[index].name);
    }
    set_switch(*parts_, index);
  }

  void apply_arguments(OpIndex index) override {
    const CUDA_KERNEL_NODE_PARAMS params =
        graph_template().kernel_params(std::get<runtime::KernelOp>(graph()[index].op.work));
    const CUresult status =
        driver_.cuGraphExecKernelNodeSetParams(exec(), graph_template().node(index), &params);
    if (status == CUDA_SUCCESS) return;
    if (is_refusal(status)) return apply(index);
    context_.check(status, updating, graph()[index].name);
  }

  void apply_library(OpIndex index, const runtime::LibraryOp& op) {
    const std::string& name = graph()[index].name;
    const CUresult status = graph_template().library_node(index).replace(exec(), recording_of(name, op));
    if (is_refusal(status))
      throw UpdateRefused(name, "the library picks other kernels, which CUDA cannot change in place");
    context_.check(status, updating, name);
    set_switch(*parts_, index);
  }

  void renamed(OpIndex index) override {
    if (const std::shared_ptr<HostCall>& call = graph_template().host_call(index))
      call->rename(graph()[index].name);
  }

  [[nodiscard]] bool is_inner(OpIndex index) const { return graph()[index].parent != runtime::no_parent; }

  // A disabled node holds a placeholder, so a driver that will not switch it off costs only time.
  void set_switch(Parts& parts, OpIndex index) {
    const runtime::OpNode& node = graph()[index];
    if (const auto* library = std::get_if<runtime::LibraryOp>(&node.op.work)) {
      return parts.graph_template->library_node(index).set_switches(
          parts.exec.get(), node.name, recording_of(node.name, *library), node.op.enabled);
    }
    const bool off = !node.op.enabled && can_be_switched_off(node.op);
    if (parts.switched_off[index] == off) return;
    const CUresult status =
        driver_.cuGraphNodeSetEnabled(parts.exec.get(), parts.graph_template->node(index), off ? 0 : 1);
    if (off && is_refusal(status) && is_inner(index)) return;
    context_.check(status, updating, node.name);
    parts.switched_off[index] = off;
  }

  std::optional<Reinstantiation> commit() override {
    const Refused refused = std::exchange(refused_, {});
    if (refused.needs_new_graph) return instantiate_again(*refused.needs_new_graph);
    if (!refused.node) return std::nullopt;
    const Reinstantiation last_resort{*refused.node, "the driver will not make this change to the node"};
    // A child of the template cannot be replaced, so it may hold a library call that is long gone.
    // And CUDA has no whole-graph update for device-updatable nodes.
    if (graph_template().has_library_nodes() || graph_template().has_deferred_nodes())
      return instantiate_again(last_resort);
    const CUresult status = update_whole_graph();
    if (refused.copy && is_refusal(status)) return instantiate_again(last_resort);
    context_.check(status, updating, graph()[*refused.node].name);
    return std::nullopt;
  }

  Reinstantiation instantiate_again(Reinstantiation why) {
    timeline_->retire(std::exchange(parts_, instantiate()));
    count_launch();
    ++instantiations_;
    return why;
  }

  // It reads the template, which knows nothing of earlier per-node updates.
  [[nodiscard]] CUresult update_whole_graph() {
    const RelaxedCaptureMode relaxed{context_};
    for (OpIndex index = 0; index < graph().size(); ++index) {
      if (!is_leaf(graph()[index].op)) continue;
      const CUresult status =
          set_in_template(context_, graph_template().node(index), graph_template().params(graph(), index));
      if (status != CUDA_SUCCESS) return status;
    }
    CUgraphExecUpdateResultInfo result{};
    return driver_.cuGraphExecUpdate(exec(), graph_template().graph(), &result);
  }

  void undo_failed(const Error& cause) override { context_.fail_for_good(cause); }

  std::shared_ptr<Timeline> timeline_;
  Context& context_ = timeline_->context();
  const Driver& driver_ = context_.driver();
  std::shared_ptr<Placeholders> placeholders_;
  bool needs_upload_ = false;  ///< CUDA asks for one after the host has changed a device-updatable node.
  std::shared_ptr<Parts> parts_;
  Refused refused_;
  std::uint64_t instantiations_ = 1;
};

}  // namespace

std::unique_ptr<runtime::Executable> make_executable(std::shared_ptr<Timeline> timeline,
                                                     std::shared_ptr<Placeholders> placeholders,
                                                     runtime::OpGraph ops) {
  return std::make_unique<Executable>(std::move(timeline), std::move(placeholders), std::move(ops));
}

}  // namespace hotgraph::cuda
