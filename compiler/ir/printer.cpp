#include "compiler/ir/printer.hpp"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "runtime/api/library.hpp"
#include "runtime/support/overloaded.hpp"
#include "runtime/support/terminal.hpp"

namespace hotgraph::ir {
namespace {

/// What the code of the nodes at either end does to the edge's buffer, beyond what they declare.
std::string explain_code(const Plan& plan, const Edge& edge) {
  std::string notes;
  for (const NodeId id : {edge.from, edge.to}) {
    const Node& node = plan.nodes[id];
    const auto any = [&](bool Operand::*holds) {
      return std::ranges::any_of(node.operands, [&](const Operand& operand) {
        return operand.reference.buffer == edge.subject && operand.*holds;
      });
    };
    if (any(&Operand::writes_through_const))
      notes += fmt::format("; '{}' may write through const", node.path);
    if (any(&Operand::leaves_slice))
      notes += fmt::format("; '{}' may leave its slice, unless it is 'confined'", node.path);
  }
  return notes;
}

std::string explain_pointers(const Plan& plan, const Edge& edge) {
  const auto inside = [&](NodeId id) { return std::span{plan.nodes}.subspan(id, plan.nodes[id].end - id); };
  for (const NodeId id : {edge.to, edge.from}) {
    for (const Node& node : inside(id)) {
      if (node.indirect < runtime::IndirectAccess::reads) continue;
      return fmt::format(
          "'{}' may {} any buffer through a pointer{}", node.path,
          node.indirect == runtime::IndirectAccess::reads ? "read" : "write",
          node.source->kind->fields.has("writes") ? ", unless it has 'reads' or 'writes'" : "");
    }
  }
  return "joins the many earlier nodes that touch buffers";
}

std::string_view conditional_name(runtime::ConditionalOp::Kind kind) {
  return std::array{"if", "while", "switch"}.at(static_cast<std::size_t>(kind));
}

/// How many levels hold the item at `index`, given each item's parent.
template <class Parent>
std::string indentation(std::uint32_t index, const Parent& parent_of) {
  std::string spaces;
  while ((index = parent_of(index)) != none) spaces += "  ";
  return spaces;
}

std::string list_dependencies(const std::vector<OpIndex>& dependencies) {
  return dependencies.empty() ? "" : fmt::format(" after %{}", fmt::join(dependencies, " %"));
}

std::string print_node(const Plan& plan, const Node& node) {
  std::string line = fmt::format("{}: ", printable(node.path));
  if (!node.is_helper) {
    line += node.source->kind->key();
  } else if (node.nesting == Nesting::conditional) {
    line += fmt::format("conditional {}", conditional_name(node.conditional));
  } else {
    line += node.nesting == Nesting::leaf ? "helper" : "body";
  }
  if (node.iterations_per_round > 1)
    line += fmt::format(", {} iterations a round", node.iterations_per_round);
  if (node.work && node.nesting == Nesting::leaf) line += " = " + printable(node.work->describe());
  for (const Operand& operand : node.operands) {
    const std::string& buffer = plan.buffers[operand.reference.buffer].name;
    const std::string_view text = operand.reference.text();
    line += fmt::format(", {} {}", operand.writes ? "writes" : "reads", printable(text));
    if (text.substr(0, text.find('[')) != buffer) line += fmt::format(" in {}", printable(buffer));
  }
  return node.enabled ? line + ", if " + printable(node.enabled->expr->text) : line;
}

std::string print_place(const ScratchLayout& layout, BufferId id) {
  const auto found = layout.places.find(id);
  if (found == layout.places.end()) return {};
  const ScratchLayout::Place& place = found->second;
  if (place.slot == none) return ", never stored";
  std::string text = fmt::format(" in slot {}{}", place.slot, place.is_exposed ? ", exposed" : "");
  if (place.zeros_bytes == 0) return text;
  const auto op =
      std::ranges::find_if(layout.cleared_by_op, [&](const auto& entry) { return entry.second == id; });
  return fmt::format(
      "{}, +{}:{} cleared {}", text, place.zeros_offset, place.zeros_bytes,
      op == layout.cleared_by_op.end() ? "before the launch" : fmt::format("by %{}", op->first));
}

std::string print_span(const runtime::Span& span) {
  return fmt::format("{}+{}:{}", printable(span.memory->name()), span.offset, span.bytes);
}

std::string print_launch(const runtime::KernelOp& launch) {
  const auto size = [](Dim3 dim) {
    return dim.volume() == dim.x ? std::to_string(dim.x) : fmt::format("({}, {}, {})", dim.x, dim.y, dim.z);
  };
  std::string text = fmt::format(" <<<{}, {}>>>", size(launch.grid), size(launch.block));
  if (launch.is_deferred) text += " as told by " + print_span(launch.record);
  std::set<std::string> seen;
  for (const runtime::KernelAccess& access : launch.accesses) {
    std::string part = fmt::format(" {} {}", access.writes ? "writes" : "reads", print_span(access.span));
    if (seen.insert(part).second) text += part;
  }
  return text;
}

std::string print_operands(const runtime::Op& op) {
  if (!op.enabled) return " disabled";
  return std::visit(Overloaded{[](const runtime::KernelOp& launch) { return print_launch(launch); },
                               [](const runtime::CopyOp& copy) {
                                 return fmt::format(" {} to {}", print_span(copy.from), print_span(copy.to));
                               },
                               [](const runtime::FillOp& fill) {
                                 return fmt::format(" {} with {:#x}", print_span(fill.to), fill.pattern);
                               },
                               [](const runtime::PrefetchOp& prefetch) {
                                 return fmt::format(" {} to the {}", print_span(prefetch.span),
                                                    prefetch.to == Location::host ? "host" : "device");
                               },
                               [](const runtime::ConditionalOp& test) {
                                 return fmt::format(" {}", conditional_name(test.kind));
                               },
                               [](const auto&) { return std::string{}; }},
                    op.work);
}

}  // namespace

std::string print(const Plan& plan) {
  std::string text;
  for (BufferId id = 0; id < plan.buffers.size(); ++id) {
    const Buffer& buffer = plan.buffers[id];
    // Before `compile`, one that takes its type from a module has none.
    if (plan.values[buffer.cell].value.failure) continue;
    text += fmt::format("buffer {}: {}{} in {} memory{}\n", printable(buffer.name), to_string(buffer.type),
                        to_string(plan.shape_of(id)), to_string(buffer.memory),
                        buffer.is_scratch ? ", scratch" + print_place(plan.scratch_layout, id) : "");
  }
  for (const View& view : plan.views) {
    const Cell& cell = plan.values[view.cell];
    text += fmt::format("view {}: {}{} of {}\n", printable(view.name), to_string(cell.element),
                        to_string(cell.value.shape), printable(plan.buffers[cell.buffer].name));
  }
  for (const Module& module : plan.modules) {
    text += fmt::format("module {}", printable(module.name));
    if (module.compiled)
      text += printable(fmt::format(": {}", fmt::join(module.compiled->kernel_names, ", ")));
    text += '\n';
  }
  for (NodeId id = 0; id < plan.nodes.size(); ++id) {
    text += fmt::format("{}#{} {}\n", indentation(id, [&](NodeId inner) { return plan.nodes[inner].parent; }),
                        id, print_node(plan, plan.nodes[id]));
  }
  for (const Edge& edge : plan.edges)
    text += fmt::format("#{} -> #{}: {}\n", edge.from, edge.to, printable(explain(plan, edge)));
  const Schedule& schedule = plan.schedule;
  for (OpIndex op = 0; op < schedule.owners.size(); ++op) {
    text += fmt::format("{}%{} of #{}{}\n",
                        indentation(op, [&](OpIndex inner) { return schedule.parents[inner]; }), op,
                        schedule.owners[op], list_dependencies(schedule.dependencies[op]));
  }
  for (const auto& [first, fusion] : plan.fusions)
    text += fmt::format("fuse %{} to %{}\n", first, first + fusion.size() - 1);
  return text;
}

std::string print(const runtime::OpGraph& ops) {
  std::string text;
  for (OpIndex index = 0; index < ops.size(); ++index) {
    const runtime::OpNode& node = ops[index];
    text += fmt::format("{}%{} {}: {}{}{}{}\n",
                        indentation(index, [&](OpIndex inner) { return ops[inner].parent; }), index,
                        printable(node.name), runtime::kind_name(node.op), print_operands(node.op),
                        list_dependencies(node.dependencies), node.is_programmatic ? " (programmatic)" : "");
  }
  return text;
}

std::string explain(const Plan& plan, const Edge& edge) {
  switch (edge.reason) {
    case EdgeReason::read_after_write:
      return fmt::format("reads '{}' after a write{}", plan.buffers[edge.subject].name,
                         explain_code(plan, edge));
    case EdgeReason::write_after_read:
      return fmt::format("writes '{}' after a read{}", plan.buffers[edge.subject].name,
                         explain_code(plan, edge));
    case EdgeReason::write_after_write:
      return fmt::format("writes '{}' after a write{}", plan.buffers[edge.subject].name,
                         explain_code(plan, edge));
    case EdgeReason::gathered:
      return fmt::format("joins the many earlier uses of '{}'", plan.buffers[edge.subject].name);
    case EdgeReason::pointers:
      return explain_pointers(plan, edge);
    case EdgeReason::shared_memory:
      return fmt::format("'{}' shares its memory with another scratch buffer",
                         plan.buffers[edge.subject].name);
    case EdgeReason::module_state:
      return fmt::format("shares the variables of module '{}'", plan.modules[edge.subject].name);
    case EdgeReason::event:
      return fmt::format("shares event '{}'", plan.events[edge.subject]);
    case EdgeReason::host_order:
      return "host nodes keep their order";
    case EdgeReason::capture_order:
      return "capture nodes keep their order";
    case EdgeReason::communication_order:
      return "communication nodes keep their order";
    case EdgeReason::barrier:
      return fmt::format(
          "'{}' keeps its place in the list",
          plan.nodes[plan.nodes[edge.to].side_effects().barrier != SideEffects::Barrier::no ? edge.to
                                                                                            : edge.from]
              .source->kind->key());
    case EdgeReason::after:
      return "listed in 'after'";
    case EdgeReason::sequence:
      return "control flow";
  }
  return {};
}

}  // namespace hotgraph::ir
