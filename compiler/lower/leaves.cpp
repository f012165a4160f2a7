#include "compiler/lower/leaves.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/codegen/statements.hpp"
#include "compiler/lower/builtin_kernels.hpp"
#include "compiler/lower/calls.hpp"
#include "compiler/lower/communication.hpp"
#include "compiler/lower/launches.hpp"
#include "compiler/lower/library_calls.hpp"
#include "compiler/lower/node_builder.hpp"
#include "runtime/support/overloaded.hpp"

namespace hotgraph::lower {
namespace {

/// Whether a CUDA copy or fill node can do the job for every value of the params.
bool suits_memory_node(const NodeBuilder& builder, std::uint32_t operand) {
  if (builder.reference(operand).is_region) return false;
  // The body of a conditional takes copies and fills only of device and pinned memory.
  return builder.buffer(operand).memory != MemoryKind::managed ||
         !plan::is_under_conditional(builder.plan(), builder.node());
}

void lower_copy(NodeBuilder& builder, const dsl::MemcpyNode& copy) {
  const std::uint32_t from = builder.region(copy.from, false);
  const std::uint32_t to = builder.region(copy.to, true);
  if (builder.type_of(from) != builder.type_of(to)) {
    fail(copy.to.position,
         fmt::format("memcpy needs one type, but '{}' holds {} and '{}' holds {}", copy.from.text,
                     to_string(builder.type_of(from)), copy.to.text, to_string(builder.type_of(to))),
         fmt::format("'map: {} = {}' converts", copy.to.text, copy.from.text));
  }
  const bool is_plain = suits_memory_node(builder, from) && suits_memory_node(builder, to);
  builder.set(plan::CopyWork{is_plain ? plan::none
                                      : builder.plan().add_kernel(builtin_kernel(Builtin::copy_region))});
}

void lower_fill(NodeBuilder& builder, const dsl::MemsetNode& fill) {
  const std::uint32_t to = builder.region(fill.to, true);
  if (fill.value.size() > 1 && !is_complex(builder.type_of(to))) {
    fail(fill.value[1].position, fmt::format("'{}' holds {}, which has no imaginary part", fill.to.text,
                                             to_string(builder.type_of(to))));
  }
  const bool is_plain = suits_memory_node(builder, to) && size_of(builder.type_of(to)) <= 4;
  builder.set(plan::FillWork{
      builder.use(fill.value),
      is_plain ? plan::none : builder.plan().add_kernel(builtin_kernel(Builtin::fill_region))});
}

void lower_event(NodeBuilder& builder, const dsl::Name& event, bool records) {
  builder.set(plan::EventWork{builder.plan().unit_of(builder.node()).events.at(event.text), records});
}

void lower_map(NodeBuilder& builder, const dsl::MapNode& map) {
  const std::uint32_t target = builder.operand(map.target, true);
  const plan::Formula value = builder.use(map.value);
  builder
      .generate(plan::GeneratedWork::Kind::map,
                codegen::generate_map(builder.type_of(target), typed(builder.plan().cells, value)), value)
      .target = target;
}

void lower_reduce(NodeBuilder& builder, const dsl::ReduceNode& reduce) {
  const std::uint32_t target = builder.operand(reduce.target, true);
  const plan::Formula value = builder.use(reduce.value);
  plan::GeneratedWork& work = builder.generate(
      plan::GeneratedWork::Kind::reduce,
      codegen::generate_reduce(builder.type_of(target), reduce.operation, typed(builder.plan().cells, value)),
      value);
  work.target = target;
  if (std::ranges::count(work.inputs, codegen::Input::Kind::elements, &codegen::Input::kind) == 0) {
    fail(reduce.value.position,
         fmt::format("'{}' names no whole buffer or slice, so there is nothing to reduce over",
                     reduce.value.text));
  }
}

plan::Node lower_leaf(plan::Plan& plan, plan::NodeId id, const dsl::NodePtr& source, const Catalog& catalog,
                      ConfinementProver& prover) {
  const plan::Node& old = plan.nodes[id];
  plan::Node node{.path = old.path,
                  .source = source,
                  .parent = old.parent,
                  .owner = old.owner,
                  .end = old.end,
                  .is_copy = old.is_copy,
                  .after = old.after,
                  .scope = old.scope,
                  .exchange = old.exchange,
                  .gate = old.gate,
                  .first_op = old.first_op};
  NodeBuilder builder{plan, node};
  node.enabled = builder.use(source->enabled);
  std::visit(
      Overloaded{
          [&](const dsl::KernelNode& launch) { lower_launch(builder, launch, catalog, prover); },
          [&](const dsl::MemcpyNode& copy) { lower_copy(builder, copy); },
          [&](const dsl::MemsetNode& fill) { lower_fill(builder, fill); },
          [&](const dsl::RecordNode& record) { lower_event(builder, record.event, true); },
          [&](const dsl::WaitNode& wait) { lower_event(builder, wait.event, false); },
          [&](const dsl::HostNode& host) { lower_host(builder, host, catalog); },
          [&](const dsl::MapNode& map) { lower_map(builder, map); },
          [&](const dsl::ReduceNode& reduce) { lower_reduce(builder, reduce); },
          [&](const dsl::GemmNode& gemm) { lower_gemm(builder, gemm); },
          [&](const dsl::FftNode& fft) { lower_fft(builder, fft); },
          [&](const dsl::CaptureNode& capture) { lower_capture(builder, capture, catalog); },
          [&](const dsl::CommunicationNode& message) { lower_communication(builder, message, catalog); },
          [](const auto&) { internal_error("a container was lowered as a leaf"); },
      },
      source->body);
  builder.finish();
  return node;
}

}  // namespace

plan::Node lower_leaf(plan::Plan& plan, plan::NodeId id, const dsl::NodePtr& source, const Catalog& catalog) {
  ConfinementProver prover{plan.cells};
  return lower_leaf(plan, id, source, catalog, prover);
}

void lower_leaves(plan::Plan& plan, const Catalog& catalog, Diagnostics& diagnostics) {
  ConfinementProver prover{plan.cells};
  for (plan::NodeId id = 0; id < plan.nodes.size() && !diagnostics.full(); ++id) {
    plan::Node& node = plan.nodes[id];
    if (node.nesting != plan::Nesting::leaf || node.is_helper) continue;
    diagnostics.attempt([&] { node = lower_leaf(plan, id, node.source, catalog, prover); });
    plan.cells.move_reader(id, {}, node.reads);
    if (auto* work = std::get_if<plan::GeneratedWork>(&node.work);
        work != nullptr && work->scratch_bytes > 0) {
      work->scratch_offset = plan.add_scratch(work->scratch_bytes);
    }
  }
}

}  // namespace hotgraph::lower
