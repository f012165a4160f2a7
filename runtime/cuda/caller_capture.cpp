#include "runtime/cuda/caller_capture.hpp"

#include <tuple>
#include <utility>
#include <vector>

#include "runtime/api/cleanup.hpp"
#include "runtime/cuda/graph_template.hpp"

namespace hotgraph::cuda {
namespace {

constexpr const char* adding_to_capture = "adding to a stream capture";

GraphTemplate::Host find_end_of_capture(Context& context, CUstream stream) {
  CUstreamCaptureStatus status{};
  CUgraph graph{};
  const CUgraphNode* last = nullptr;
  std::size_t count = 0;
  context.check(context.driver().cuStreamGetCaptureInfo(stream, &status, nullptr, &graph, &last, &count),
                adding_to_capture);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
    throw InputError("the stream's capture was invalidated by an earlier call");
  return {graph, {last, last + count}};
}

void set_end_of_capture(Context& context, CUstream stream, std::vector<CUgraphNode> last) {
  context.check(context.driver().cuStreamUpdateCaptureDependencies(stream, last.data(), last.size(),
                                                                   CU_STREAM_SET_CAPTURE_DEPENDENCIES),
                adding_to_capture);
}

/// All that recorded nodes use.
struct RecordedResources {
  runtime::OpGraph ops;
  std::shared_ptr<Placeholders> placeholders;
  std::shared_ptr<const void> also_used;
};

/// Has `graph` own `resources`. Its clones and executables share them, up to the end of their last launch.
void give_to_graph(const std::shared_ptr<Context>& context, CUgraph graph,
                   std::shared_ptr<const void> resources) {
  using Holder = std::shared_ptr<const void>;
  const Driver& driver = context->driver();
  auto holder = std::make_unique<Holder>(std::move(resources));
  const auto drop = [](void* held) { delete static_cast<Holder*>(held); };
  CUuserObject object{};
  context->check(driver.cuUserObjectCreate(&object, holder.get(), drop, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
                 adding_to_capture);
  std::ignore = holder.release();
  const auto release = [&driver](CUuserObject ours) { return driver.cuUserObjectRelease(ours, 1); };
  const Owned<CUuserObject> our_reference{object, {context, release, "releasing a user object"}};
  context->check(driver.cuGraphRetainUserObject(graph, object, 1, 0), adding_to_capture);
}

/// Nodes are disabled in an executable, and this graph's will be the caller's. So what is disabled becomes an
/// empty kernel, and a library call leaves out its spare nodes.
void leave_nothing_to_disable(runtime::OpNode& node) {
  if (auto* library = std::get_if<runtime::LibraryOp>(&node.op.work)) library->is_inlined = true;
  if (node.op.enabled) return;
  node.op = {runtime::KernelOp{}, false};
  node.is_programmatic = false;
}

}  // namespace

void add_graph_to_capture(Context& context, CUstream stream, CUgraph graph) {
  const GraphTemplate::Host end = find_end_of_capture(context, stream);
  CUgraphNode child{};
  const CUresult status =
      context.driver().cuGraphAddChildGraphNode(&child, end.graph, end.after.data(), end.after.size(), graph);
  if (is_refusal(status))
    throw InputError("CUDA cannot embed this graph; it may have conditional or memory allocation nodes");
  context.check(status, adding_to_capture);
  set_end_of_capture(context, stream, {child});
}

void add_ops_to_capture(Timeline& timeline, const std::shared_ptr<Placeholders>& placeholders,
                        CUstream stream, runtime::OpGraph ops, std::shared_ptr<const void> also_used) {
  Context& context = timeline.context();
  const GraphTemplate::Host end = find_end_of_capture(context, stream);
  if (ops.empty()) return;
  std::vector<bool> is_followed(ops.size());
  for (runtime::OpNode& node : ops) {
    leave_nothing_to_disable(node);
    for (const runtime::OpIndex earlier : node.dependencies) is_followed[earlier] = true;
  }
  // The driver drops a user object on a thread of its own, which must not call CUDA.
  const auto resources = runtime::make_deferred<RecordedResources>(
      runtime::CleanupThread::fast, RecordedResources{std::move(ops), placeholders, std::move(also_used)});
  give_to_graph(timeline.shared_context(), end.graph, resources);

  const GraphTemplate added{timeline, placeholders, resources->ops, end};
  std::vector<CUgraphNode> last;
  for (runtime::OpIndex index = 0; index < is_followed.size(); ++index) {
    if (resources->ops[index].parent == runtime::no_parent && !is_followed[index])
      last.push_back(added.node(index));
  }
  set_end_of_capture(context, stream, std::move(last));
}

}  // namespace hotgraph::cuda
