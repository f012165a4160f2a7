#include "runtime/cuda/library/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "runtime/cuda/kernel.hpp"
#include "runtime/cuda/node_params.hpp"
#include "runtime/cuda/timeline.hpp"

namespace hotgraph::cuda {
namespace {

using runtime::LibraryRequest;

constexpr const char* copying = "copying a library's kernel";

void check_node(const LibraryRequest& request, CUgraphNodeType type) {
  const auto refuse = [&](const char* what) {
    throw InputError(fmt::format("the work that node '{}' captured {}", request.node, what));
  };
  if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE)
    refuse("allocates or frees memory on the stream; give the library a workspace instead");
  if (type == CU_GRAPH_NODE_TYPE_HOST && request.under_conditional)
    refuse("calls a host function, which CUDA forbids under 'if', 'switch', 'repeat' and 'while'");
  if (type != CU_GRAPH_NODE_TYPE_KERNEL && type != CU_GRAPH_NODE_TYPE_MEMCPY &&
      type != CU_GRAPH_NODE_TYPE_MEMSET && type != CU_GRAPH_NODE_TYPE_HOST)
    refuse("holds something other than kernels, copies, fills and host functions");
}

bool fits_chain(const GraphNode& node) { return node.type == CU_GRAPH_NODE_TYPE_KERNEL && !node.cooperative; }

/// Returns whether there were any.
bool replace_memsets(Context& context, const MemoryKernels& kernels, const std::vector<GraphNode>& nodes) {
  Translator translator{context};
  runtime::KernelOp launch;
  for (const GraphNode& node : nodes) {
    if (node.type != CU_GRAPH_NODE_TYPE_MEMSET) continue;
    CUDA_MEMSET_NODE_PARAMS fill{};
    context.check(context.driver().cuGraphMemsetNodeGetParams(node.handle, &fill), "reading a captured fill");
    kernels.fill(fill, launch);
    replace_node(context, node, translator.translate_checked(launch, {}));
  }
  return launch.kernel != nullptr;
}

/// The length of a new chain for `kernels`. Each spare node costs a third of what a small kernel does.
std::size_t choose_length(const LibraryRequest& request, std::size_t kernels) {
  // The most that cuBLAS and cuFFT were seen to take, with our own kernels.
  constexpr std::size_t longest_gemm = 3;
  constexpr std::size_t longest_fft = 12;
  // Work that is not known yet always gets room. So does a gemm, since even alignment changes its kernels.
  if (std::holds_alternative<runtime::Gemm>(request.work)) return std::max(kernels, longest_gemm);
  return request.varies || kernels == 0 ? std::max(kernels, longest_fft) : kernels;
}

}  // namespace

CapturedGraph::CapturedGraph(const std::shared_ptr<Context>& context,
                             std::shared_ptr<const HelperKernels> helpers, Owned<CUgraph> captured,
                             const LibraryRequest& request, const CapturedGraph* replaces)
    : helpers_(std::move(helpers)), captured_(std::move(captured)) {
  GraphNodes found = captured_ ? list_nodes(*context, captured_.get()) : GraphNodes{};
  for (const GraphNode& node : found.nodes) check_node(request, node.type);
  if (replace_memsets(*context, helpers_->memory_kernels(), found.nodes))
    found = list_nodes(*context, captured_.get());
  nodes_ = std::move(found.nodes);
  if (nodes_.empty() || (found.is_chain && std::ranges::all_of(nodes_, fits_chain))) {
    const std::size_t room = replaces == nullptr ? 0 : replaces->chain_length_;
    chain_length_ = room > 0 && room >= nodes_.size() ? room : choose_length(request, nodes_.size());
    chain_ = create_graph(context);
    copy_to_chain(*context);
  }
  // A chain has left the events behind.
  const auto* capture = std::get_if<runtime::Capture>(&request.work);
  const bool allows_events =
      capture != nullptr && capture->has_spare_events && (chain_ || !request.under_conditional);
  if (found.has_events && !allows_events) check_node(request, CU_GRAPH_NODE_TYPE_EVENT_RECORD);
}

void CapturedGraph::copy_to_chain(Context& context) {
  const Driver& driver = context.driver();
  CUgraphNode last{};
  for (std::size_t at = 0; at < chain_length_; ++at) {
    CUgraphNode before = last;
    const std::span<const CUgraphNode> dependencies{&before, std::min<std::size_t>(at, 1)};
    const bool is_spare = at >= nodes_.size();
    CUDA_KERNEL_NODE_PARAMS kernel = helpers_->nothing();
    if (!is_spare) context.check(driver.cuGraphKernelNodeGetParams(nodes_[at].handle, &kernel), copying);
    context.check(
        driver.cuGraphAddKernelNode(&last, chain_.get(), dependencies.data(), dependencies.size(), &kernel),
        copying);
    if (!is_spare) context.check(driver.cuGraphKernelNodeCopyAttributes(last, nodes_[at].handle), copying);
  }
}

std::string CapturedGraph::form() const {
  if (chain_) return fmt::format("a chain of up to {} kernels", chain_length_);
  struct Kind {
    CUgraphNodeType type;
    const char* one;
    const char* several;
  };
  static constexpr std::array<Kind, 3> kinds{{{CU_GRAPH_NODE_TYPE_KERNEL, "kernel", "kernels"},
                                              {CU_GRAPH_NODE_TYPE_MEMCPY, "copy", "copies"},
                                              {CU_GRAPH_NODE_TYPE_HOST, "host function", "host functions"}}};
  std::string text;
  for (const Kind& kind : kinds) {
    const auto count = std::ranges::count(nodes_, kind.type, &GraphNode::type);
    if (count > 0)
      text += fmt::format("{}{} {}", text.empty() ? "" : " + ", count, count == 1 ? kind.one : kind.several);
  }
  return text;
}

LibraryNode::LibraryNode(Context& context, CUgraphNode node) : context_(context), node_(node) {
  CUgraph clone{};
  context.check(context.driver().cuGraphChildGraphNodeGetGraph(node, &clone), "reading captured work");
  nodes_ = list_nodes(context, clone).nodes;
  switched_off_.resize(nodes_.size());
  has_had_cluster_.resize(nodes_.size());
  settle_clusters(nodes_);
}

CUresult LibraryNode::replace(CUgraphExec exec, const CapturedGraph& recording) {
  settle_clusters(list_nodes(context_, recording.graph()).nodes);
  return context_.driver().cuGraphExecChildGraphNodeSetParams(exec, node_, recording.graph());
}

/// An update changes a kernel node's cluster size, but cannot take it away, and a grid that does not divide
/// by the old size then runs too few blocks. So such a node is given clusters of 1. No other is, because
/// their blocks start more slowly.
void LibraryNode::settle_clusters(const std::vector<GraphNode>& next) {
  if (!context_.gpu().has_clusters) return;
  const Driver& driver = context_.driver();
  constexpr CUlaunchAttributeID cluster = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
  for (std::size_t at = 0; at < std::min(next.size(), nodes_.size()); ++at) {
    if (next[at].type != CU_GRAPH_NODE_TYPE_KERNEL) continue;
    CUkernelNodeAttrValue size{};
    CUDA_KERNEL_NODE_PARAMS kernel{};
    context_.check(driver.cuGraphKernelNodeGetAttribute(next[at].handle, cluster, &size), copying);
    context_.check(driver.cuGraphKernelNodeGetParams(next[at].handle, &kernel), copying);
    const Dim3 compiled = compiled_cluster(context_, kernel.func);
    if (size.clusterDim.x == 0 && has_had_cluster_[at]) {
      size.clusterDim = {compiled.x, compiled.y, compiled.z};
      context_.check(driver.cuGraphKernelNodeSetAttribute(next[at].handle, cluster, &size), copying);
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

/// Empties a kernel or host node, until the child is next updated.
CUresult LibraryNode::silence(CUgraphExec exec, std::size_t at, const CapturedGraph& recording) const {
  const Driver& driver = context_.driver();
  if (nodes_[at].type == CU_GRAPH_NODE_TYPE_HOST) {
    const CUDA_HOST_NODE_PARAMS no_call{HostCall::run, nullptr};
    return driver.cuGraphExecHostNodeSetParams(exec, nodes_[at].handle, &no_call);
  }
  CUDA_KERNEL_NODE_PARAMS empty = recording.helpers().nothing();
  if (const GraphNode& node = recording.working_nodes()[at]; node.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    CUDA_KERNEL_NODE_PARAMS real{};
    const CUresult status = driver.cuGraphKernelNodeGetParams(node.handle, &real);
    if (status != CUDA_SUCCESS) return status;
    // The grid must still divide into the node's clusters.
    empty = {empty.func, real.gridDimX, real.gridDimY, real.gridDimZ, 1, 1, 1};
  }
  return driver.cuGraphExecKernelNodeSetParams(exec, nodes_[at].handle, &empty);
}

}  // namespace hotgraph::cuda
