#include <algorithm>

#include "compiler/nodes/kinds.hpp"
#include "compiler/nodes/support/builtin_kernels.hpp"
#include "compiler/nodes/support/calls.hpp"
#include "compiler/nodes/support/library.hpp"

namespace hotgraph::nodes {
namespace {

/// The function is called when the node is bound, to enqueue device work.
struct CaptureWork final : LibraryWork {
  LoweredCall call;
  ir::KernelId swap_kernel = ir::none;
  bool has_buffers{};

  [[nodiscard]] std::string describe() const override { return "capture of " + call.name; }

  // Capture functions may share a library's handle, and its workspace with it.
  [[nodiscard]] ir::SideEffects side_effects() const override {
    return {{{ir::EdgeReason::capture_order}},
            has_buffers ? ir::SideEffects::Barrier::no : ir::SideEffects::Barrier::signal};
  }

  void bind(const ir::Binding& binding) const override {
    LibraryWork::bind(bind_content_swaps(binding, swap_kernel));
  }

  [[nodiscard]] runtime::LibraryWork evaluate(const ir::Binding& binding) const override {
    runtime::Capture capture{call.name, call.callable.callback, {.node = binding.node.path}};
    for (const LoweredCall::Argument& argument : call.args) {
      if (argument.operand == ir::none) {
        capture.call.args.push_back(argument.evaluate_scalar(binding));
      } else {
        capture.memory.push_back(binding.memory(argument.operand));
        capture.call.args.push_back(argument.evaluate_buffer(binding, binding.span(argument.operand)));
        capture.call.args.back().owner = capture.memory.back();
      }
    }
    return capture;
  }
};

struct CaptureNode final : LeafNode {
  dsl::Name function;
  std::vector<dsl::ExprPtr> args;

  CaptureNode(const dsl::Reader& reader, const dsl::Fields& fields)
      : function(fields.get("capture", reader.as_name())),
        args(fields.get("args", reader.as_list(reader.as(dsl::Use::argument)))) {}

  void lower(NodeBuilder& builder) const override {
    ir::Node& node = builder.node();
    auto& work = builder.make<CaptureWork>();
    work.call = lower_call(builder, function, args, true);
    work.has_buffers = !node.operands.empty();
    // Its code is not seen, so it may follow the pointers in a table that it is given.
    const auto may_hold_pointers = [&](const ir::Operand& operand) {
      const ElementType type = builder.plan().type_of(operand);
      return is_integer(type) && size_of(type) == 8;
    };
    if (std::ranges::any_of(node.operands, may_hold_pointers))
      node.indirect = runtime::IndirectAccess::writes;
    work.swap_kernel = add_content_swaps(builder, {});
    mark_operand_shapes(builder);
  }
};

}  // namespace

dsl::NodeKind capture_kind() {
  return define_kind<CaptureNode>(Role::heavy_work, dsl::node_fields("capture node", {"capture"}, {"args"}));
}

}  // namespace hotgraph::nodes
