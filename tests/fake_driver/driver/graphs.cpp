#include <algorithm>
#include <set>
#include <span>

#include "tests/fake_driver/driver/state.hpp"

namespace hotgraph::fake {
namespace {

Operation copy_node(const CUDA_MEMCPY3D& params) {
  const auto address = [](CUmemorytype type, const void* host, CUdeviceptr device) {
    return type == CU_MEMORYTYPE_HOST ? cuda::device_pointer(host) : device;
  };
  Operation copy =
      copy_operation(address(params.dstMemoryType, params.dstHost, params.dstDevice),
                     address(params.srcMemoryType, params.srcHost, params.srcDevice), params.WidthInBytes);
  if (copy.uses.size() != 2) violate("memory that is not allocated");
  return copy;
}

Operation host_node(const CUDA_HOST_NODE_PARAMS& params) {
  return host_operation(params.fn, params.userData);
}

Operation record_node(CUevent handle) {
  auto& event = find<Event>(handle);
  return {.description = "record", .fixed = "record", .uses = {&event}, .records = &event};
}

Operation wait_node(CUevent event) { return {"wait", "wait", {&find<Event>(event)}}; }

std::string edge_text(const Node& from, const Node& to) {
  return std::to_string(from.place) + ">" + std::to_string(to.place);
}

void add_inner_graphs(Node& node, std::size_t count) {
  node.inner.resize(count);
  for (CUgraph& handle : node.inner) {
    auto& graph = create<Graph>("inner graph");
    graph.counts_as_leak = false;
    hand_out(&handle, graph);
  }
}

void gather_leaves(Exec& exec, const Graph& graph, bool in_body) {
  for (Node* node : graph.nodes) {
    for (CUgraph inner : node->inner) gather_leaves(exec, find<Graph>(inner), in_body || node->conditional);
    if (!node->inner.empty()) continue;
    exec.order.push_back(node);
    exec.leaves[node] = {node->operation, in_body};
  }
}

CUresult define(CUgraphNode node, Operation operation) {
  find<Node>(node).operation = std::move(operation);
  return CUDA_SUCCESS;
}

Exec::Leaf& find_leaf(CUgraphExec handle, CUgraphNode node_handle) {
  auto& exec = find<Exec>(handle);
  auto& node = find<Node>(node_handle);
  find<Graph>(exec.source);
  require(exec.leaves.contains(&node) &&
          (node.graph == exec.source || state().options.addresses_inner_nodes));
  return exec.leaves.at(&node);
}

CUresult update(CUgraphExec exec, CUgraphNode node, Operation operation) {
  Operation& old = find_leaf(exec, node).operation;
  require(old.fixed == operation.fixed);
  operation.cluster = old.cluster;
  old = std::move(operation);
  return CUDA_SUCCESS;
}

}  // namespace

CUresult add_node(CUgraphNode* handle, CUgraph parent, Dependencies dependencies, Operation operation) {
  auto& graph = find<Graph>(parent);
  require(std::set(dependencies.begin(), dependencies.end()).size() == dependencies.size());
  for (CUgraphNode earlier : dependencies) require(find<Node>(earlier).graph == &graph);
  auto& node = create<Node>("node");
  node.counts_as_leak = false;
  node.graph = &graph;
  node.place = graph.nodes.size();
  for (CUgraphNode earlier : dependencies)
    state().plain_edges.push_back(edge_text(find<Node>(earlier), node));
  node.dependencies.assign(dependencies.begin(), dependencies.end());
  node.operation = std::move(operation);
  graph.nodes.push_back(&node);
  return hand_out(handle, node);
}

CUresult api::cuGraphCreate(CUgraph* graph, unsigned) { return hand_out(graph, create<Graph>("graph")); }

CUresult api::cuGraphDestroy(CUgraph graph) {
  find<Graph>(graph).user_objects.clear();
  return destroy(find<Graph>(graph));
}

CUresult api::cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                     const CUgraphEdgeData* kind, std::size_t count) {
  const auto kernel = [&](CUgraphNode handle) -> const Node& {
    const auto& node = find<Node>(handle);
    require(node.graph == &find<Graph>(graph) && node.operation.description.starts_with("kernel"));
    return node;
  };
  require(count == 1 && kind->type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
  state().programmatic_edges.push_back(edge_text(kernel(*from), kernel(*to)));
  return CUDA_SUCCESS;
}

CUresult api::cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                   std::size_t count, const CUDA_KERNEL_NODE_PARAMS* params) {
  return add_node(node, graph, {after, count}, kernel_operation(*params));
}

CUresult api::cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                   std::size_t count, const CUDA_MEMCPY3D* params, CUcontext) {
  return add_node(node, graph, {after, count}, copy_node(*params));
}

CUresult api::cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                 std::size_t count, const CUDA_HOST_NODE_PARAMS* params) {
  return add_node(node, graph, {after, count}, host_node(*params));
}

CUresult api::cuGraphAddEventRecordNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                        std::size_t count, CUevent event) {
  return add_node(node, graph, {after, count}, record_node(event));
}

CUresult api::cuGraphAddEventWaitNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                      std::size_t count, CUevent event) {
  return add_node(node, graph, {after, count}, wait_node(event));
}

CUresult api::cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                       std::size_t count, CUgraph child) {
  add_node(node, graph, {after, count}, {});
  add_inner_graphs(find<Node>(*node), 1);
  // The backend adds only empty graphs and what was captured, which here is always a chain.
  for (const Node* inner : find<Graph>(child).nodes)
    append_node(find<Node>(*node).inner[0], inner->operation);
  return CUDA_SUCCESS;
}

CUresult api::cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* graph) {
  *graph = find<Node>(node).inner.at(0);
  return CUDA_SUCCESS;
}

CUresult api::cuGraphAddNode(CUgraphNode* handle, CUgraph graph, const CUgraphNode* after,
                             const CUgraphEdgeData*, std::size_t count, CUgraphNodeParams* params) {
  require(params->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && params->conditional.size > 0);
  add_node(handle, graph, {after, count}, {});
  auto& node = find<Node>(*handle);
  node.conditional = true;
  add_inner_graphs(node, params->conditional.size);
  params->conditional.phGraph_out = node.inner.data();
  return CUDA_SUCCESS;
}

CUresult api::cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph graph, CUcontext,
                                             unsigned, unsigned) {
  find<Graph>(graph);
  *handle = 0xC0DE;
  return CUDA_SUCCESS;
}

CUresult api::cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                            const CUkernelNodeAttrValue* value) {
  Operation& operation = find<Node>(node).operation;
  require(operation.fixed == "kernel");
  if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) operation.cluster = value->clusterDim.x;
  return CUDA_SUCCESS;
}

CUresult api::cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* params) {
  return define(node, kernel_operation(*params));
}

CUresult api::cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D* params) {
  return define(node, copy_node(*params));
}

CUresult api::cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS* params) {
  return define(node, host_node(*params));
}

CUresult api::cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event) {
  return define(node, record_node(event));
}

CUresult api::cuGraphEventWaitNodeSetEvent(CUgraphNode node, CUevent event) {
  return define(node, wait_node(event));
}

CUresult api::cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long) {
  auto& source = find<Graph>(graph);
  auto& exec = create<Exec>("executable graph");
  exec.source = &source;
  exec.user_objects = source.user_objects;
  gather_leaves(exec, source, false);
  return hand_out(handle, exec);
}

CUresult api::cuGraphUpload(CUgraphExec handle, CUstream stream) {
  auto& exec = find<Exec>(handle);
  Operation upload{.uses = {&exec}};
  for (const auto& [node, leaf] : exec.leaves)
    std::ranges::copy(leaf.operation.uses, std::back_inserter(upload.uses));
  return submit(stream, {upload});
}

CUresult api::cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  auto& exec = find<Exec>(handle);
  std::vector<Operation> operations{{.uses = {&exec}}};
  state().last_launch.clear();
  for (Node* node : exec.order) {
    const Exec::Leaf& leaf = exec.leaves.at(node);
    const unsigned cluster = leaf.operation.cluster;
    const std::string suffix = cluster > 1 ? " in clusters of " + std::to_string(cluster) : "";
    state().last_launch.push_back(leaf.enabled ? leaf.operation.description + suffix : "off");
    operations.push_back(leaf.enabled && !leaf.in_body ? leaf.operation
                                                       : Operation{.uses = leaf.operation.uses});
  }
  return submit(stream, operations);
}

CUresult api::cuGraphExecDestroy(CUgraphExec exec) {
  find<Exec>(exec).user_objects.clear();
  return destroy(find<Exec>(exec));
}

CUresult api::cuGraphExecUpdate(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo*) {
  auto& exec = find<Exec>(handle);
  require(&find<Graph>(graph) == exec.source, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  for (const auto& [node, leaf] : exec.leaves)
    require(leaf.operation.fixed == node->operation.fixed, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  for (auto& [node, leaf] : exec.leaves) leaf.operation = node->operation;
  return CUDA_SUCCESS;
}

CUresult api::cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                             const CUDA_KERNEL_NODE_PARAMS* params) {
  return update(exec, node, kernel_operation(*params));
}

CUresult api::cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D* params,
                                             CUcontext) {
  return update(exec, node, copy_node(*params));
}

CUresult api::cuGraphExecHostNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                           const CUDA_HOST_NODE_PARAMS* params) {
  return update(exec, node, host_node(*params));
}

CUresult api::cuGraphExecEventRecordNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event) {
  return update(exec, node, record_node(event));
}

CUresult api::cuGraphExecEventWaitNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event) {
  return update(exec, node, wait_node(event));
}

CUresult api::cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled) {
  Exec::Leaf& leaf = find_leaf(exec, node);
  const std::string& kind = leaf.operation.fixed;
  require(kind != "host" && kind != "record" && kind != "wait");
  leaf.enabled = enabled != 0;
  return CUDA_SUCCESS;
}

}  // namespace hotgraph::fake
