#include "compiler/nodes/kinds.hpp"
#include "compiler/nodes/support/control_flow.hpp"
#include "compiler/nodes/support/generated.hpp"

namespace hotgraph::nodes {
namespace {

/// `if` or `switch`: a decision kernel, and a conditional node with a body for each list.
struct BranchNode final : ContainerNode {
  bool is_if;
  dsl::ExprPtr selector;

  BranchNode(const dsl::Reader& reader, const dsl::Fields& fields)
      : is_if(fields.has("if")),
        selector(fields.get(is_if ? "if" : "switch", reader.as(dsl::Use::condition))) {}

  void expand(Expander& expander, ir::NodeId id, const Site& site) const override {
    const Site inner = expander.open(id, site, ir::Nesting::inlined);
    expander.plan().nodes[id].in_sequence = true;
    for (const dsl::NodeList& nodes : expander.plan().nodes[id].source->lists)
      expander.expand_body(nodes, inner, ir::Nesting::child);
  }

  void lower(ControlFlowBuilder& builder, ir::NodeId written, const CopySite& site) const override {
    ir::Plan& plan = builder.plan();
    const ir::NodeId decision = builder.add_helper(site, ir::Nesting::leaf);
    NodeBuilder test{plan, plan.nodes[decision]};
    const ir::Formula formula = test.use(selector);
    const codegen::TypedExpr condition = typed(plan.values, formula);
    GeneratedWork& work =
        is_if ? generate(test, GeneratedWork::Kind::branch, codegen::generate_branch(condition), formula)
              : generate(test, GeneratedWork::Kind::choice, codegen::generate_choice(condition), formula);
    const std::size_t state = test.node().scratch_offset = plan.add_scratch(test.node().scratch_bytes);
    test.finish();

    using Kind = runtime::ConditionalOp::Kind;
    const ir::NodeId conditional = work.conditionals[0] =
        builder.add_conditional(site, is_if ? Kind::branch : Kind::choice, state, 0);
    for (ir::NodeId list = written + 1; list < builder.written(written).end;
         list = builder.written(list).end) {
      const ir::NodeId body = builder.add_helper(site.inside(conditional), ir::Nesting::child);
      builder.copy_inside(list, site.inside(body));
      builder.close(body);
    }
    builder.close(conditional);
  }
};

}  // namespace

dsl::NodeKind if_kind() {
  return define_kind<BranchNode>(Role::device_control, dsl::node_fields("if node", {"if", "then"}, {"else"}));
}

dsl::NodeKind switch_kind() {
  return define_kind<BranchNode>(Role::device_control, dsl::node_fields("switch node", {"switch", "cases"}));
}

}  // namespace hotgraph::nodes
