#include "runtime/api/op_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "hotgraph/error.hpp"

namespace hotgraph::runtime {
namespace {

bool lies_in_its_memory(const Span& span) {
  return span.memory && span.offset <= span.memory->bytes() &&
         span.bytes <= span.memory->bytes() - span.offset;
}

template <class... Kinds>
bool is(const Op& op) {
  return (std::holds_alternative<Kinds>(op.work) || ...);
}

class NodeCheck {
 public:
  NodeCheck(const std::string& name, const OpGraph& graph) : name_(name), graph_(graph) {}

  void require(bool holds, std::string_view otherwise) const {
    if (!holds) throw InputError(fmt::format("node '{}' {}", name_, otherwise));
  }

  void operator()(const KernelOp& op) const {
    require(op.kernel != nullptr, "has no kernel");
    require(op.grid.volume() > 0 && op.block.volume() > 0, "has no threads");
    require(!op.is_deferred || (lies_in_its_memory(op.record) &&
                                op.record.bytes == sizeof(LaunchRecord) + op.arguments.size()),
            "has no record of its launch");
    for (const HandleArgument& handle : op.handles) {
      require(handle.conditional < graph_.size() && is<ConditionalOp>(graph_[handle.conditional].op),
              "asks for the handle of something that is not a conditional");
      require(handle.offset + sizeof(std::uint64_t) <= op.arguments.size(),
              "has a handle outside its arguments");
    }
  }

  void operator()(const CopyOp& op) const {
    check_operand(op.from, op.from_kind);
    check_operand(op.to, op.to_kind);
    require(op.from.bytes == op.to.bytes, "copies between spans of different sizes");
  }

  void operator()(const FillOp& op) const {
    check_operand(op.to, op.kind);
    require(op.pattern_bytes == 1 || op.pattern_bytes == 2 || op.pattern_bytes == 4,
            "fills with a pattern that is not 1, 2 or 4 bytes long");
    require((reinterpret_cast<std::uintptr_t>(op.to.address()) | op.to.bytes) % op.pattern_bytes == 0,
            "fills memory that is not aligned to its pattern");
  }

  void operator()(const HostOp& op) const { require(op.function != nullptr, "has no callback"); }
  void operator()(const RecordOp& op) const { require(op.event != nullptr, "has no event"); }
  void operator()(const WaitOp& op) const { require(op.event != nullptr, "has no event"); }
  void operator()(const PrefetchOp& op) const { check_operand(op.span, MemoryKind::managed); }
  void operator()(const LibraryOp& op) const { require(op.call != nullptr, "has no library call"); }
  void operator()(const ChildOp&) const {}
  void operator()(const ConditionalOp&) const {}

 private:
  void check_operand(const Span& span, MemoryKind kind) const {
    require(span.bytes > 0, "has no bytes to work on");
    require(lies_in_its_memory(span), "reaches outside its memory");
    require(span.memory->kind() == kind, "was given memory of another kind than it declares");
  }

  const std::string& name_;
  const OpGraph& graph_;
};

/// A child or a conditional whose ops are being read.
struct Container {
  OpIndex index = no_parent;
  bool holds_bodies = false;
  bool under_conditional = false;
  bool under_plain_child = false;
};

void check_placement(const OpGraph& graph, OpIndex index, const Container& parent) {
  const OpNode& node = graph[index];
  const NodeCheck check{node.name, graph};
  const auto is_earlier_sibling = [&](OpIndex other) {
    return other < index && graph[other].parent == node.parent;
  };
  check.require(parent.index == node.parent, "does not follow the child or conditional that holds it");
  check.require(std::ranges::all_of(node.dependencies, is_earlier_sibling),
                "depends on something that is not an earlier node of the same graph");
  check.require(!parent.holds_bodies || is<ChildOp>(node.op), "stands in a conditional but is not a body");
  check.require(!parent.under_conditional || !is<HostOp, RecordOp, WaitOp, PrefetchOp>(node.op),
                "is a host, record or wait node, which CUDA forbids under a conditional");
  check.require(!parent.under_plain_child || !is<ConditionalOp>(node.op),
                "is a conditional, which CUDA forbids in a child graph");
}

void check_body_counts(const OpGraph& graph) {
  std::vector<std::size_t> held(graph.size());
  for (const OpNode& node : graph) {
    if (node.parent != no_parent) ++held[node.parent];
  }
  for (OpIndex index = 0; index < graph.size(); ++index) {
    const auto* conditional = std::get_if<ConditionalOp>(&graph[index].op.work);
    if (conditional == nullptr) continue;
    const NodeCheck check{graph[index].name, graph};
    check.require(held[index] > 0, "has no body");
    check.require(conditional->kind == ConditionalOp::Kind::choice ||
                      held[index] <= (conditional->kind == ConditionalOp::Kind::branch ? 2U : 1U),
                  "has too many bodies");
  }
}

}  // namespace

void check_graph(const OpGraph& graph) {
  std::vector<Container> open(1);
  for (OpIndex index = 0; index < graph.size(); ++index) {
    const OpNode& node = graph[index];
    while (open.size() > 1 && open.back().index != node.parent) open.pop_back();
    const Container parent = open.back();
    check_placement(graph, index, parent);
    check_op(node.name, node.op, graph);
    if (!is<ChildOp, ConditionalOp>(node.op)) continue;
    const bool conditional = is<ConditionalOp>(node.op);
    open.push_back({.index = index,
                    .holds_bodies = conditional,
                    .under_conditional = parent.under_conditional || conditional,
                    .under_plain_child = !conditional && !parent.holds_bodies});
  }
  check_body_counts(graph);
}

void check_op(const std::string& name, const Op& op, const OpGraph& graph) {
  if (op.enabled || is<LibraryOp>(op)) std::visit(NodeCheck{name, graph}, op.work);
}

void check_lone_op(const std::string& name, const Op& op) {
  const OpGraph no_graph;
  NodeCheck{name, no_graph}.require(op.enabled && !is<ChildOp, ConditionalOp>(op),
                                    "cannot run outside a graph");
  check_op(name, op, no_graph);
}

void check_transfer(const Span& span, std::size_t bytes) {
  if (span.bytes == bytes && (bytes == 0 || lies_in_its_memory(span))) return;
  throw InputError(fmt::format("{} bytes do not match the span of {} bytes at offset {} of '{}'", bytes,
                               span.bytes, span.offset, span.memory ? span.memory->name() : ""));
}

}  // namespace hotgraph::runtime
