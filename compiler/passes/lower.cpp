#include "compiler/passes/lower.hpp"

#include "compiler/nodes/support/confinement.hpp"
#include "compiler/nodes/support/control_flow.hpp"
#include "compiler/passes/passes.hpp"

// The passes that leave their work to the kinds of node.

namespace hotgraph::passes {

void expand(Compilation& compilation) {
  nodes::Expander{compilation.plan, compilation.edits, compilation.overrides, compilation.options,
                  compilation.diagnostics}
      .run();
}

void lower_control_flow(Compilation& compilation) {
  nodes::ControlFlowBuilder{compilation.plan, compilation.diagnostics}.run();
}

ir::Node lower_leaf(ir::Plan& plan, ir::NodeId id, const dsl::NodePtr& source,
                    const nodes::LoweringContext& context) {
  ir::Node node = plan.nodes[id];
  node.source = source;
  node.enabled = plan.resolve_enabled(node.scope, *source);
  node.operands.clear();
  node.indirect = {};
  node.content_swaps.clear();
  node.reads.clear();
  node.fixed_reads.clear();
  node.scratch_bytes = 0;
  nodes::NodeBuilder builder{plan, node, &context};
  if (node.enabled) builder.follow(*node.enabled);
  source->as<nodes::LeafNode>()->lower(builder);
  builder.finish();
  return node;
}

void lower_leaves(Compilation& compilation) {
  ir::Plan& plan = compilation.plan;
  nodes::ConfinementProver prover{plan.values};
  const ir::Plan* live = compilation.previous;
  if (live != nullptr && live->document != plan.document) live = nullptr;
  for (ir::NodeId id = 0; id < plan.nodes.size() && !compilation.diagnostics.full(); ++id) {
    ir::Node& node = plan.nodes[id];
    if (node.nesting == ir::Nesting::leaf && !node.is_helper) {
      compilation.diagnostics.attempt([&] {
        node = lower_leaf(plan, id, node.source, {compilation.catalog, prover, live});
      });
      if (node.scratch_bytes > 0) node.scratch_offset = plan.add_scratch(node.scratch_bytes);
    }
    plan.values.move_reader(id, {}, node.reads);
  }
}

}  // namespace hotgraph::passes
