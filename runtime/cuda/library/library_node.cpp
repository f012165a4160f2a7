#include "runtime/cuda/library/library_node.hpp"

#include <algorithm>

#include "runtime/cuda/timeline.hpp"

namespace hotgraph::cuda {

LibraryNode::LibraryNode(Context& context, CUgraph graph, std::span<const CUgraphNode> dependencies,
                         const std::string& name, const CapturedGraph& recording, bool is_inlined)
    : context_(context) {
  const auto lock = recording.lock();
  if (is_inlined && recording.is_chain()) {
    // Later ops need a node to depend on, even where there is no work.
    nodes_ = recording.add_chain(context, graph, dependencies,
                                 std::max<std::size_t>(recording.kernels().size(), 1));
  } else {
    const Driver& driver = context.driver();
    context.check(driver.cuGraphAddChildGraphNode(&child_, graph, dependencies.data(), dependencies.size(),
                                                  recording.graph()),
                  "adding node", name);
    CUgraph clone{};
    context.check(driver.cuGraphChildGraphNodeGetGraph(child_, &clone), "adding node", name);
    nodes_ = list_nodes(context, clone).nodes;
    has_had_cluster_.resize(nodes_.size());
    settle_clusters(nodes_);
  }
  switched_off_.resize(nodes_.size());
  note(recording);
}

CUresult LibraryNode::replace(CUgraphExec exec, const CapturedGraph& recording) {
  // A kernel's setter is the cheaper way, but it cannot change attributes, and the driver may refuse it for a
  // node inside a child.
  CUresult status = CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
  if (recording.is_chain() && recording.attributes() == attributes_) status = set_kernels(exec, recording);
  if (child_ == nullptr || !is_refusal(status)) return status;

  const RelaxedCaptureMode relaxed{context_};
  const auto lock = recording.lock();
  settle_clusters(recording.all_nodes());
  status = context_.driver().cuGraphExecChildGraphNodeSetParams(exec, child_, recording.graph());
  if (status == CUDA_SUCCESS) note(recording);
  return status;
}

/// Skips the nodes that are up to date, so that undoing a refused update is not refused in turn.
CUresult LibraryNode::set_kernels(CUgraphExec exec, const CapturedGraph& recording) {
  for (std::size_t at = 0; at < recording.kernels().size(); ++at) {
    if (contents_[at] == &recording) continue;
    const CUresult status =
        context_.driver().cuGraphExecKernelNodeSetParams(exec, nodes_[at].handle, &recording.kernels()[at]);
    if (status != CUDA_SUCCESS) return status;
    contents_[at] = &recording;
  }
  return CUDA_SUCCESS;
}

void LibraryNode::note(const CapturedGraph& recording) {
  attributes_ = recording.attributes();
  contents_.assign(nodes_.size(), &recording);
}

/// An update changes a kernel node's cluster size, but cannot take it away, and a grid that does not divide
/// by the old size then runs too few blocks. So such a node is given clusters of 1. No other is, because
/// their blocks start more slowly.
void LibraryNode::settle_clusters(const std::vector<GraphNode>& next) {
  if (!context_.gpu().has_clusters) return;
  const Driver& driver = context_.driver();
  constexpr const char* action = "keeping a library's cluster size";
  constexpr CUlaunchAttributeID cluster = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
  for (std::size_t at = 0; at < std::min(next.size(), nodes_.size()); ++at) {
    if (next[at].type != CU_GRAPH_NODE_TYPE_KERNEL) continue;
    CUkernelNodeAttrValue size{};
    context_.check(driver.cuGraphKernelNodeGetAttribute(next[at].handle, cluster, &size), action);
    const Dim3 compiled = next[at].compiled_cluster;
    if (size.clusterDim.x == 0 && has_had_cluster_[at]) {
      size.clusterDim = {compiled.x, compiled.y, compiled.z};
      context_.check(driver.cuGraphKernelNodeSetAttribute(next[at].handle, cluster, &size), action);
    }
    if (size.clusterDim.x != 0 || compiled != Dim3{}) has_had_cluster_[at] = true;
  }
}

void LibraryNode::set_switches(CUgraphExec exec, const std::string& name, const CapturedGraph& recording,
                               bool enabled) {
  for (std::size_t at = 0; at < nodes_.size(); ++at) {
    const GraphNode& node = nodes_[at];
    const bool is_spare = at >= recording.working_nodes().size();
    const bool off = is_spare || !enabled;
    const bool is_host = node.type == CU_GRAPH_NODE_TYPE_HOST;
    // Driver 580 forgets a kernel's update if it is switched off at the next launch, and then skips an equal
    // one. With the empty kernel in between, the update that enables it is never equal.
    if (off && !is_spare && (is_host || node.type == CU_GRAPH_NODE_TYPE_KERNEL))
      context_.check(silence(exec, at, recording), "disabling node", name);
    if (is_host || node.cooperative || switched_off_[at] == off) continue;
    const CUresult status = context_.driver().cuGraphNodeSetEnabled(exec, node.handle, off ? 0 : 1);
    // A spare node does nothing, so a driver that will not switch it off costs only time.
    if (is_spare && is_refusal(status)) continue;
    context_.check(status, off ? "disabling node" : "enabling node", name);
    switched_off_[at] = off;
  }
}

/// Empties a kernel or host node, until it is next updated.
CUresult LibraryNode::silence(CUgraphExec exec, std::size_t at, const CapturedGraph& recording) {
  const Driver& driver = context_.driver();
  contents_[at] = nullptr;
  if (nodes_[at].type == CU_GRAPH_NODE_TYPE_HOST) {
    const CUDA_HOST_NODE_PARAMS no_call{HostCall::run, nullptr};
    return driver.cuGraphExecHostNodeSetParams(exec, nodes_[at].handle, &no_call);
  }
  CUDA_KERNEL_NODE_PARAMS empty = recording.helpers().nothing();
  if (const GraphNode& node = recording.working_nodes()[at]; node.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    const auto lock = recording.lock();
    CUDA_KERNEL_NODE_PARAMS real{};
    const CUresult status = driver.cuGraphKernelNodeGetParams(node.handle, &real);
    if (status != CUDA_SUCCESS) return status;
    // The grid must still divide into the node's clusters.
    empty = {empty.func, real.gridDimX, real.gridDimY, real.gridDimZ, 1, 1, 1};
  }
  return driver.cuGraphExecKernelNodeSetParams(exec, nodes_[at].handle, &empty);
}

}  // namespace hotgraph::cuda
