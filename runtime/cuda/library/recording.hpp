#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "runtime/api/library.hpp"
#include "runtime/cuda/library/graph_nodes.hpp"
#include "runtime/cuda/library/helper_kernels.hpp"

namespace hotgraph::cuda {

/// The bytes of all that a kernel node has besides its parameters, such as its cluster size and its priority.
using KernelAttributes = std::vector<std::byte>;

/// The result of a stream capture, ready to be a child graph.
///
/// `cuGraphExecChildGraphNodeSetParams` needs the same topology, but a library launches more or fewer kernels
/// as the sizes change. So a chain of kernels is copied into a chain of a fixed length, whose spare nodes are
/// disabled. Any other graph keeps the topology that it was captured with. Memset nodes become kernels.
class CapturedGraph {
 public:
  /// A null `captured` means no work. Throws `InputError` for nodes that are not allowed where `request` is,
  /// such as in a conditional's body. Needs the context current.
  CapturedGraph(const std::shared_ptr<Context>& context, std::shared_ptr<const HelperKernels> helpers,
                Owned<CUgraph> captured, const runtime::LibraryRequest& request,
                const CapturedGraph* replaces);

  /// Hold it around any driver call on `graph` or on the nodes. CUDA's graphs are not thread-safe, and two
  /// threads may build or update executables of one call.
  [[nodiscard]] std::unique_lock<std::mutex> lock() const { return std::unique_lock{mutex_}; }

  [[nodiscard]] CUgraph graph() const { return chain_ ? chain_.get() : captured_.get(); }
  /// `list_nodes` of `graph`: the working nodes, and then the spare ones.
  [[nodiscard]] const std::vector<GraphNode>& all_nodes() const { return chain_ ? chain_nodes_ : nodes_; }
  /// The nodes that do the work, as they were captured.
  [[nodiscard]] const std::vector<GraphNode>& working_nodes() const { return nodes_; }
  [[nodiscard]] std::string form() const;
  [[nodiscard]] const HelperKernels& helpers() const { return *helpers_; }

  [[nodiscard]] bool is_chain() const { return chain_ != nullptr; }
  /// Of the working nodes of a chain; otherwise empty.
  [[nodiscard]] const std::vector<CUDA_KERNEL_NODE_PARAMS>& kernels() const { return kernels_; }
  [[nodiscard]] const std::vector<KernelAttributes>& attributes() const { return attributes_; }
  /// Adds those kernels to `graph`, and then empty ones up to `length`.
  [[nodiscard]] std::vector<GraphNode> add_chain(Context& context, CUgraph graph,
                                                 std::span<const CUgraphNode> dependencies,
                                                 std::size_t length) const;

 private:
  std::shared_ptr<const HelperKernels> helpers_;
  Owned<CUgraph> captured_;  ///< The library may have tied resources to it.
  Owned<CUgraph> chain_;
  std::vector<GraphNode> nodes_;
  std::vector<GraphNode> chain_nodes_;
  std::vector<CUDA_KERNEL_NODE_PARAMS> kernels_;  ///< They point into the nodes of `captured_`.
  std::vector<KernelAttributes> attributes_;
  mutable std::mutex mutex_;
};

}  // namespace hotgraph::cuda
