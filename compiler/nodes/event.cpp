#include "compiler/nodes/kinds.hpp"
#include "compiler/nodes/support/node_builder.hpp"

namespace hotgraph::nodes {
namespace {

struct EventWork final : ir::Work {
  ir::EventId event{};
  bool records{};

  [[nodiscard]] std::string describe() const override {
    return records ? "event record node" : "event wait node";
  }

  [[nodiscard]] ir::SideEffects side_effects() const override {
    using Barrier = ir::SideEffects::Barrier;
    return {{{ir::EdgeReason::event, event, records}}, records ? Barrier::signal : Barrier::wait};
  }

  void bind(const ir::Binding& binding) const override {
    const std::shared_ptr<runtime::Event> bound = binding.enabled ? binding.resources.event(event) : nullptr;
    binding.ops[0] = records ? runtime::Op{runtime::RecordOp{bound}, binding.enabled}
                             : runtime::Op{runtime::WaitOp{bound}, binding.enabled};
  }
};

struct EventNode final : LeafNode {
  bool records;
  dsl::Name event;

  EventNode(const dsl::Reader& reader, const dsl::Fields& fields) : records(fields.has("record")) {
    fields.visit(records ? "record" : "wait", [&](const dsl::Tree& name) {
      event = reader.name(name);
      resolve(reader.reporter, reader.scope.document->event_names, dsl::Symbol::Kind::event, event);
    });
  }

  void lower(NodeBuilder& builder) const override {
    auto& work = builder.make<EventWork>();
    work.event = builder.plan().file_of(builder.node()).events.at(event.text);
    work.records = records;
  }
};

}  // namespace

dsl::NodeKind record_kind() {
  return define_kind<EventNode>(Role::host_side, dsl::node_fields("record node", {"record"}));
}

dsl::NodeKind wait_kind() {
  return define_kind<EventNode>(Role::host_side, dsl::node_fields("wait node", {"wait"}));
}

}  // namespace hotgraph::nodes
