#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/codegen/fused_kernel.hpp"
#include "compiler/ir/scratch_layout.hpp"
#include "compiler/ir/value_graph.hpp"
#include "compiler/ir/work.hpp"
#include "compiler/jit/compiled_module.hpp"
#include "compiler/jit/module_request.hpp"
#include "runtime/api/ops.hpp"

namespace hotgraph::ir {

using runtime::OpIndex;

struct Buffer {
  std::string name{};  ///< A local, or a private buffer of an imported file, is `use/name`.
  ElementType type{};
  MemoryKind memory{};
  CellId cell{};
  ScopeId scope{};
  Position position{};
  const dsl::Contents* init{};  ///< Null when it starts as zeros or from `file`.
  std::optional<dsl::FilePath> file{};
  std::vector<std::string> tensors{};           ///< Those of `file` that it names, with `stack` spelt out.
  std::vector<std::filesystem::path> shards{};  ///< Where they lie, if `file` is an index.
  bool is_scratch{};
  std::shared_ptr<const StructType> structure{};  ///< Set if the bytes along the last axis are a struct.
  std::size_t alignment = 1;                      ///< What its struct and its views need.
  ModuleId module = none;                         ///< The one whose variable it is.
  std::string variable{};                         ///< That variable's key in `CompiledModule::variables`.
};

/// A buffer with `view`. It has no `BufferId`: a reference through it has that of the buffer with the memory.
struct View {
  std::string name{};
  CellId cell{};
  Position position{};
};

struct Module {
  std::string name{};
  std::string declaration{};  ///< As in `jit::ModuleRequest`.
  const dsl::Module* source{};
  std::filesystem::path directory{};
  std::vector<Formula> defines{};
  std::vector<std::vector<Formula>> constants{};
  std::set<std::string> named{};  ///< The kernels that nodes may look for in it.
  jit::ModuleRequest request{};   ///< May also ask for kernels that nodes named earlier.
  std::shared_ptr<const jit::CompiledModule> compiled{};  ///< Null if it has a mistake.

  /// Whether `expand` has looked for a buffer's variable or struct in its code.
  bool gives_types{};
  std::set<std::string> variables{};  ///< Those that buffers may look for in it.
  std::set<std::string> buffers{};    ///< The linker names of the variables that are buffers.
  bool has_constant_buffer{};         ///< Whether one of those is `__constant__`.

  /// Whether its kernels, or any node or caller through a buffer, can write one of its variables.
  [[nodiscard]] bool has_changing_variables() const { return compiled->has_state || !buffers.empty(); }
};

/// A kernel that some node launches.
struct Kernel {
  std::string symbol{};
  std::vector<runtime::ParameterSlot> parameters{};
  ModuleId module = none;  ///< `none` for one that the engine wrote or the caller registered.
  /// Of one that the engine wrote: its CUDA C++, the static text that goes in front of it, and its code.
  std::string source{};
  std::string_view prelude{};
  std::shared_ptr<const jit::CompiledModule> compiled{};
  bool is_fused{};
};

/// One use of a pipeline file: the top-level one, or an imported one.
struct File {
  const dsl::Document* document{};
  ScopeId scope{};
  std::vector<ModuleId> modules{};
  std::map<std::string, EventId> events{};
};

struct Scope {
  ScopeId outer = none;
  std::uint32_t file{};
  std::unordered_map<std::string, CellId> names{};
};

/// How the nodes inside a node become part of the executable graph.
enum class Nesting : std::uint8_t {
  leaf,
  child,        ///< In a child graph, or the body of a conditional.
  inlined,      ///< In the graph that the node itself is in.
  conditional,  ///< They are its bodies.
  expanded,     ///< A `for`: they follow it in its own list, up to `Node::end`.
};

/// Maps a buffer to the one that stands in for it in some iterations of loops with `swap`.
using SwapMap = std::map<BufferId, BufferId>;

struct Node {
  std::string path{};
  dsl::NodePtr source{};
  NodeId parent = none;  ///< The node whose list it is in.
  NodeId owner = none;   ///< The pipeline's node that holds it.
  NodeId end{};          ///< Just past the last node inside it.
  Nesting nesting{};
  bool in_sequence{};  ///< Whether the nodes inside it run one after another, whatever they touch.
  runtime::ConditionalOp::Kind conditional{};
  bool is_helper{};  ///< Machinery of the control-flow node whose path and source it shares.
  bool is_copy{};    ///< A further copy of a node in an unrolled loop.
  bool is_timed{};   ///< Whether an event marks its end, so that no later node may share its kernel.
  std::uint32_t
      iterations_per_round{};  ///< Of a loop: how many copies of its body a CUDA `while` node holds.
  std::optional<std::vector<NodeId>> after{};
  ScopeId scope{};
  std::shared_ptr<const SwapMap> swapped{};

  CellId gate =
      ValueGraph::always;    ///< Whether all that hold it are enabled; for a container, whether it is too.
  CellId own_switch = none;  ///< A container's `enabled`.
  std::optional<Formula> enabled{};  ///< A leaf's `enabled`.

  std::shared_ptr<const Work>
      work{};  ///< Null before it is lowered, and for a node with nothing to evaluate.
  std::vector<Operand> operands{};
  runtime::IndirectAccess indirect{};
  /// In a loop with `swap`, the buffers that exchange their contents before its work, and again after it.
  std::vector<std::pair<BufferId, BufferId>> content_swaps{};
  std::vector<CellId> reads{};        ///< The cells that its ops follow; sorted.
  std::vector<CellId> fixed_reads{};  ///< Those that feed a field that CUDA cannot update.
  /// Its area of the scratch memory. A conditional's is where its decision is mirrored.
  std::size_t scratch_offset{};
  std::size_t scratch_bytes{};
  OpIndex first_op{};
  std::uint32_t op_count{};
  /// How many ops that can clear a scratch buffer stand just before `first_op`. They run even when the node
  /// is disabled.
  std::uint32_t clear_ops{};

  /// Null when its work is of another class.
  template <class Derived>
  [[nodiscard]] const Derived* work_as() const {
    return dynamic_cast<const Derived*>(work.get());
  }
  [[nodiscard]] SideEffects side_effects() const { return work ? work->side_effects() : SideEffects{}; }
};

struct Edge {
  NodeId from{};
  NodeId to{};
  EdgeReason reason{};
  std::uint32_t subject{};  ///< The buffer, module or event.
};

/// A value that decided which nodes there are.
struct StructuralValue {
  Formula formula{};
  std::int64_t value{};
  std::string node{};
  std::string_view meaning{};
};

/// Where each op stands in the executable graph. All but `junctions` are by op.
struct Schedule {
  std::vector<NodeId> owners{};
  std::vector<OpIndex> parents{};
  /// Once the plan is fitted to a live graph, these are that graph's edges, which imply all that it needs.
  std::vector<std::vector<OpIndex>> dependencies{};
  /// Whether an op is chained to the one before it, so that either can do the work of both.
  std::vector<bool> is_chained{};
  /// For the way into each node and the way out of it, whether an empty op joins the edges there.
  std::vector<bool> junctions{};
  bool is_reordered{};  ///< Whether the ops stand in another order than their nodes.
};

/// A kernel that can do the work of several neighbouring ops, whatever the params.
struct Fusion {
  KernelId kernel{};
  KernelId lean_kernel{};  ///< For the masks that have all of `call.lean_mask`.
  codegen::FusedCall call{};
  /// For each of `call.optional_arguments`, the scratch buffer. The kernel needs no memory for one that it
  /// reaches in no other way.
  std::vector<BufferId> optional_buffers{};

  [[nodiscard]] OpIndex size() const { return static_cast<OpIndex>(call.sources.size()); }
};

/// The IR: a pipeline with its names resolved, which the passes fill in. It holds no device memory and no
/// loaded code. It is a value: a copy shares only what never changes, and keeps that alive.
struct Plan {
  std::shared_ptr<const dsl::Document> document{};  ///< Has the declarations that members point to.
  std::shared_ptr<const jit::PackedCode> pack{};    ///< Null unless the document comes from a pack.
  ValueGraph values{};
  std::vector<File> files{};
  std::vector<Scope> scopes{};
  std::vector<Buffer> buffers{};
  std::vector<View> views{};
  std::vector<std::string> events{};
  std::vector<Module> modules{};
  std::vector<Kernel> kernels{};
  std::vector<Node> nodes{};  ///< Top to bottom; the nodes inside one follow it.
  std::vector<StructuralValue> structure{};
  /// Sorted by `to`, and none redundant. An edit in place may leave them out of date, and says so.
  std::vector<Edge> edges{};
  bool has_stale_edges{};
  Schedule schedule{};
  std::map<OpIndex, Fusion> fusions{};  ///< By their first op.
  ScratchLayout scratch_layout{};
  /// The sizes of the areas of device memory that generated kernels keep to themselves.
  std::vector<std::size_t> scratch{};
  std::size_t scratch_bytes{};

  std::map<std::string, BufferId, std::less<>> buffer_ids{};
  std::map<std::string, ModuleId> module_ids{};
  std::unordered_map<std::string, std::vector<NodeId>> node_ids{};  ///< With all copies.
  std::map<std::pair<ModuleId, std::string>, KernelId> kernel_ids{};

  /// The cell of a name, or `none`.
  [[nodiscard]] CellId find(ScopeId scope, const std::string& name) const;
  /// The cell of a param or let of the top-level file.
  [[nodiscard]] CellId find(const std::string& name) const { return find(files.front().scope, name); }
  /// Resolves an expression that the document's checks have passed.
  [[nodiscard]] Formula resolve(ScopeId scope, const dsl::ExprPtr& expr) const;
  [[nodiscard]] std::vector<Formula> resolve(ScopeId scope, const std::vector<dsl::ExprPtr>& exprs) const;
  /// The condition under which `source` runs; nothing when it always does.
  [[nodiscard]] std::optional<Formula> resolve_enabled(ScopeId scope, const dsl::Node& source) const;

  [[nodiscard]] const File& file_of(const Node& node) const { return files[scopes[node.scope].file]; }
  [[nodiscard]] const Shape& shape_of(BufferId buffer) const {
    return values.value(buffers[buffer].cell).shape;
  }
  /// The linker name of the variable that a buffer is.
  [[nodiscard]] const std::string& symbol_of(BufferId buffer) const {
    return modules[buffers[buffer].module].compiled->variables.at(buffers[buffer].variable).symbol;
  }
  [[nodiscard]] ElementType type_of(const Operand& operand) const {
    return values.type_of(operand.reference);
  }
  [[nodiscard]] ElementType type_of(const Reference& reference) const { return values.type_of(reference); }
  /// Throws `PipelineError` when an `enabled` cannot be evaluated.
  [[nodiscard]] bool is_enabled(const Node& node) const {
    return values.value(node.gate).scalar.as_bool() &&
           (!node.enabled || values.evaluate(*node.enabled).as_bool());
  }

  /// A symbol that is added again must come with the same source, and gets the same id.
  KernelId add_kernel(Kernel kernel);
  /// Returns the new area's offset.
  std::size_t add_scratch(std::size_t bytes);
};

[[nodiscard]] inline bool is_under_conditional(const Plan& plan, const Node& node) {
  for (NodeId outer = node.parent; outer != none; outer = plan.nodes[outer].parent) {
    if (plan.nodes[outer].nesting == Nesting::conditional) return true;
  }
  return false;
}

/// The first op of the fusion that `op` is in, or `none`.
[[nodiscard]] OpIndex fusion_of(const Plan& plan, OpIndex op);

/// The node that follows `id` in its list, or the end of that list.
[[nodiscard]] inline NodeId next_in_list(const Plan& plan, NodeId id) {
  return plan.nodes[id].nesting == Nesting::expanded ? id + 1 : plan.nodes[id].end;
}

}  // namespace hotgraph::ir
