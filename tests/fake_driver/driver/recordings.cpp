// Stream capture. Only kernels can be launched into one, and they form a chain.
#include <utility>

#include "tests/fake_driver/driver/state.hpp"

namespace hotgraph::fake {

CUresult append_node(CUgraph graph, const Operation& operation) {
  const std::vector<Node*>& nodes = find<Graph>(graph).nodes;
  CUgraphNode last{};
  if (!nodes.empty()) hand_out(&last, *nodes.back());
  CUgraphNode added{};
  return add_node(&added, graph, {&last, nodes.empty() ? 0U : 1U}, operation);
}

CUresult api::cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode) {
  Stream& stream = find_stream(handle);
  require(stream.capture == nullptr, CUDA_ERROR_ILLEGAL_STATE);
  auto& graph = create<Graph>("graph");
  graph.counts_as_leak = false;  // Until it is handed out, it goes with its stream.
  stream.capture_end.clear();
  return hand_out(&stream.capture, graph);
}

CUresult api::cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = std::exchange(find_stream(stream).capture, nullptr);
  find<Graph>(*graph).counts_as_leak = true;
  return CUDA_SUCCESS;
}

CUresult api::cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t*,
                                     CUgraph* graph, const CUgraphNode** last, size_t* count) {
  const Stream& stream = find_stream(handle);
  *graph = stream.capture;
  *last = stream.capture_end.data();
  *count = stream.capture_end.size();
  return api::cuStreamIsCapturing(handle, status);
}

CUresult api::cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* last, size_t count, unsigned) {
  find_stream(stream).capture_end.assign(last, last + count);
  return CUDA_SUCCESS;
}

CUresult api::cuUserObjectCreate(CUuserObject* handle, void* payload, CUhostFn drop, unsigned, unsigned) {
  auto& object = create<UserObject>("user object");
  object.payload = {payload, drop};
  return hand_out(handle, object);
}

CUresult api::cuUserObjectRelease(CUuserObject object, unsigned) {
  find<UserObject>(object).payload.reset();
  return destroy(find<UserObject>(object));
}

CUresult api::cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned, unsigned) {
  find<Graph>(graph).user_objects.push_back(find<UserObject>(object).payload);
  return CUDA_SUCCESS;
}

CUresult api::cuGraphGetNodes(CUgraph graph, CUgraphNode* handles, size_t* count) {
  const std::vector<Node*>& nodes = find<Graph>(graph).nodes;
  *count = nodes.size();
  for (std::size_t at = 0; handles != nullptr && at < nodes.size(); ++at) hand_out(&handles[at], *nodes[at]);
  return CUDA_SUCCESS;
}

CUresult api::cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData*,
                              size_t* count) {
  *count = 0;
  for (Node* node : find<Graph>(graph).nodes) {
    for (CUgraphNode earlier : node->dependencies) {
      if (from != nullptr) {
        from[*count] = earlier;
        hand_out(&to[*count], *node);
      }
      ++*count;
    }
  }
  return CUDA_SUCCESS;
}

CUresult api::cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  require(find<Node>(node).operation.fixed == "kernel", CUDA_ERROR_NOT_SUPPORTED);
  *type = CU_GRAPH_NODE_TYPE_KERNEL;
  return CUDA_SUCCESS;
}

CUresult api::cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* params) {
  const std::shared_ptr<const KernelCopy>& kernel = find<Node>(node).operation.kernel;
  require(kernel != nullptr);
  *params = kernel->params;
  return CUDA_SUCCESS;
}

CUresult api::cuGraphKernelNodeGetAttribute(CUgraphNode node, CUlaunchAttributeID id,
                                            CUlaunchAttributeValue* value) {
  const unsigned cluster = find<Node>(node).operation.cluster;
  *value = {};
  if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && cluster != 0) value->clusterDim = {cluster, 1, 1};
  return CUDA_SUCCESS;
}

CUresult api::cuGraphKernelNodeCopyAttributes(CUgraphNode to, CUgraphNode from) {
  find<Node>(to).operation.cluster = find<Node>(from).operation.cluster;
  return CUDA_SUCCESS;
}

CUresult api::cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode child, CUgraph graph) {
  const std::vector<Node*>& old = find<Graph>(find<Node>(child).inner.at(0)).nodes;
  const std::vector<Node*>& next = find<Graph>(graph).nodes;
  require(old.size() == next.size());
  for (std::size_t at = 0; at < old.size(); ++at) {
    Operation& operation = find<Exec>(exec).leaves.at(old[at]).operation;
    const unsigned cluster = operation.cluster;
    operation = next[at]->operation;
    // The driver cannot take a cluster size away either.
    if (operation.cluster == 0) operation.cluster = cluster;
  }
  return CUDA_SUCCESS;
}

// These serve only to replace a captured memset.
CUresult api::cuGraphDestroyNode(CUgraphNode) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult api::cuGraphMemsetNodeGetParams(CUgraphNode, CUDA_MEMSET_NODE_PARAMS*) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace hotgraph::fake
