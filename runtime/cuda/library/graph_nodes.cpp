#include "runtime/cuda/library/graph_nodes.hpp"

#include <map>
#include <set>

#include "runtime/cuda/kernel.hpp"

namespace hotgraph::cuda {
namespace {

constexpr const char* reading = "reading captured work";

struct Vertex {
  std::size_t unmet = 0;
  std::vector<std::size_t> followers;
};

std::vector<CUgraphNode> node_handles(Context& context, CUgraph graph) {
  std::size_t count = 0;
  context.check(context.driver().cuGraphGetNodes(graph, nullptr, &count), reading);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) context.check(context.driver().cuGraphGetNodes(graph, nodes.data(), &count), reading);
  return nodes;
}

struct Edges {
  std::vector<CUgraphNode> from;
  std::vector<CUgraphNode> to;
};

Edges list_edges(Context& context, CUgraph graph) {
  const auto get_edges = context.driver().cuGraphGetEdges;
  std::size_t count = 0;
  context.check(get_edges(graph, nullptr, nullptr, nullptr, &count), reading);
  Edges edges{std::vector<CUgraphNode>(count), std::vector<CUgraphNode>(count)};
  std::vector<CUgraphEdgeData> kinds(count);
  if (count > 0)
    context.check(get_edges(graph, edges.from.data(), edges.to.data(), kinds.data(), &count), reading);
  return edges;
}

std::vector<Vertex> read_edges(Context& context, CUgraph graph, const std::vector<CUgraphNode>& nodes) {
  const auto [from, to] = list_edges(context, graph);
  std::map<CUgraphNode, std::size_t> places;
  for (std::size_t at = 0; at < nodes.size(); ++at) places[nodes[at]] = at;
  std::vector<Vertex> vertices(nodes.size());
  for (std::size_t edge = 0; edge < from.size(); ++edge) {
    vertices[places.at(from[edge])].followers.push_back(places.at(to[edge]));
    ++vertices[places.at(to[edge])].unmet;
  }
  return vertices;
}

void add_graph(Context& context, CUgraph graph, GraphNodes& found);

bool is_event(CUgraphNodeType type) {
  return type == CU_GRAPH_NODE_TYPE_EVENT_RECORD || type == CU_GRAPH_NODE_TYPE_WAIT_EVENT;
}

void add_node(Context& context, GraphNode node, GraphNodes& found) {
  const Driver& driver = context.driver();
  CUgraphNode handle = node.handle;
  if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    CUgraph child{};
    context.check(driver.cuGraphChildGraphNodeGetGraph(handle, &child), reading);
    return add_graph(context, child, found);
  }
  if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    CUkernelNodeAttrValue value{};
    context.check(driver.cuGraphKernelNodeGetAttribute(handle, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value),
                  reading);
    node.cooperative = value.cooperative != 0;
    CUDA_KERNEL_NODE_PARAMS kernel{};
    context.check(driver.cuGraphKernelNodeGetParams(handle, &kernel), reading);
    node.compiled_cluster = compiled_cluster(context, kernel.func);
  }
  if (is_event(node.type)) {
    found.has_events = true;
  } else if (node.type != CU_GRAPH_NODE_TYPE_EMPTY) {
    found.nodes.push_back(node);
  }
}

void add_graph(Context& context, CUgraph graph, GraphNodes& found) {
  const std::vector<CUgraphNode> nodes = node_handles(context, graph);
  std::vector<Vertex> vertices = read_edges(context, graph, nodes);
  std::vector<CUgraphNodeType> types(nodes.size());
  // Events go first, so that those which NCCL puts beside its kernel do not count as a branch.
  std::set<std::pair<bool, std::size_t>> ready;
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    context.check(context.driver().cuGraphNodeGetType(nodes[at], &types[at]), reading);
    if (vertices[at].unmet == 0) ready.emplace(!is_event(types[at]), at);
  }
  while (!ready.empty()) {
    const auto [is_work, next] = ready.extract(ready.begin()).value();
    if (is_work && !ready.empty()) found.is_chain = false;
    add_node(context, {.handle = nodes[next], .type = types[next], .graph = graph}, found);
    for (const std::size_t follower : vertices[next].followers) {
      if (--vertices[follower].unmet == 0) ready.emplace(!is_event(types[follower]), follower);
    }
  }
}

}  // namespace

GraphNodes list_nodes(Context& context, CUgraph graph) {
  GraphNodes found;
  add_graph(context, graph, found);
  found.is_chain = found.is_chain || found.nodes.size() == 1;
  return found;
}

void replace_node(Context& context, const GraphNode& node, const CUDA_KERNEL_NODE_PARAMS& kernel) {
  constexpr const char* replacing = "replacing a node of captured work";
  const Driver& driver = context.driver();
  auto [from, to] = list_edges(context, node.graph);
  CUgraphNode added{};
  context.check(driver.cuGraphAddKernelNode(&added, node.graph, nullptr, 0, &kernel), replacing);
  for (std::size_t edge = 0; edge < from.size(); ++edge) {
    if (from[edge] != node.handle && to[edge] != node.handle) continue;
    (from[edge] == node.handle ? from : to)[edge] = added;
    context.check(driver.cuGraphAddDependencies(node.graph, &from[edge], &to[edge], nullptr, 1), replacing);
  }
  context.check(driver.cuGraphDestroyNode(node.handle), replacing);
}

}  // namespace hotgraph::cuda
