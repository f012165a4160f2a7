#include <fmt/core.h>

#include "compiler/nodes/kinds.hpp"
#include "compiler/nodes/support/node_builder.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

/// Moves operand 0.
struct PrefetchWork final : ir::Work {
  Location to{};

  [[nodiscard]] std::string describe() const override { return "prefetch"; }
  // A CUDA graph has no such node, so the graph is split there.
  [[nodiscard]] ir::SideEffects side_effects() const override {
    return {.barrier = ir::SideEffects::Barrier::wait};
  }

  void bind(const ir::Binding& binding) const override {
    const runtime::Span span = binding.enabled ? binding.span(0) : runtime::Span{};
    binding.ops[0] = span.bytes == 0 ? runtime::Op{runtime::PrefetchOp{}, false}
                                     : runtime::Op{runtime::PrefetchOp{span, to}, true};
  }
};

struct PrefetchNode final : LeafNode {
  dsl::ExprPtr buffer;
  Location to;

  PrefetchNode(const dsl::Reader& reader, const dsl::Fields& fields)
      : buffer(fields.get("buffer", reader.as(dsl::Use::buffer))),
        to(fields.get("to", [&](const dsl::Tree& tree) {
          return static_cast<Location>(reader.choice(tree, "destination", {"device", "host"}));
        })) {}

  [[nodiscard]] std::string label() const override {
    return fmt::format("{} -> {}", buffer->text, to == Location::host ? "host" : "device");
  }

  void lower(NodeBuilder& builder) const override {
    const ir::Buffer& moved = builder.buffer(builder.operand(buffer, false));
    if (moved.memory != MemoryKind::managed) {
      fail(buffer->position,
           fmt::format("prefetch moves managed memory, but '{}' is {} memory", buffer->text,
                       to_string(moved.memory)),
           fmt::format("give '{}' `memory: managed`", moved.name));
    }
    builder.make<PrefetchWork>().to = to;
  }
};

}  // namespace

dsl::NodeKind prefetch_kind() {
  return define_kind<PrefetchNode>(Role::host_side, dsl::node_fields("prefetch node", {"prefetch"}),
                                   dsl::FieldTable{"prefetch", {"buffer", "to"}, {}});
}

}  // namespace hotgraph::nodes
