#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "compiler/bind/bind.hpp"
#include "compiler/bind/binding.hpp"
#include "compiler/codegen/decisions.hpp"
#include "compiler/codegen/statements.hpp"
#include "hotgraph/array.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::bind {
namespace {

using Input = codegen::Input::Kind;
using Kind = plan::GeneratedWork::Kind;

bool is_known_on_host(const plan::Cells& cells, const plan::Formula& formula, dsl::TermId id) {
  const dsl::Term& term = formula.expr->terms[id];
  if (term.op == dsl::Operator::subscript) return false;
  if (term.op == dsl::Operator::name)
    return formula.cells[term.name] != plan::Cells::index && !cells[formula.cells[term.name]].is_buffer();
  return std::ranges::all_of(term.operands, [&](dsl::TermId operand) {
    return operand == dsl::no_term || is_known_on_host(cells, formula, operand);
  });
}

/// Whether one thread of a `map` could read through this input what another writes.
bool reads_target_elsewhere(const Binding& binding, std::uint32_t operand, const plan::Selection& target) {
  const plan::Cells& cells = binding.plan.cells;
  const plan::Reference& source = binding.reference(operand);
  plan::Selection read = binding.select(operand);
  bool moves_with_target = !source.takes_all;
  if (source.takes_all) {
    const std::span<const dsl::Subscript> indices =
        source.formula.expr->subscripts_of(source.formula.expr->terms[source.term]);
    const dsl::Term& first = source.formula.expr->terms[indices.front().lo];
    moves_with_target = indices.size() == 1 && first.op == dsl::Operator::name &&
                        source.formula.cells[first.name] == plan::Cells::index;
    if (std::ranges::all_of(indices, [&](const dsl::Subscript& index) {
          return is_known_on_host(cells, source.formula, index.lo);
        })) {
      try {
        read = plan::select(cells, source, indices);
      } catch (const PipelineError&) {
        return false;  // Out of range: the kernel reports that, if it gets that far, and reads nothing.
      }
    }
  }
  // One element is one thread, which reads before it writes.
  if (target.count == 1 || (moves_with_target && read.offset == target.offset)) return false;
  return plan::overlap(read, target, binding.plan.shape_of(source.buffer));
}

/// Checks the operands against each other, and returns the number of elements of the statement.
std::int64_t count_elements(const Binding& binding, const plan::GeneratedWork& work) {
  std::uint32_t model = work.kind == Kind::map ? work.target : plan::none;
  std::int64_t count = model == plan::none ? 0 : binding.select(model).count;
  for (std::size_t k = 0; k < work.inputs.size(); ++k) {
    const std::uint32_t operand = work.input_operands[k];
    if (operand == plan::none) continue;
    const plan::Reference& source = binding.reference(operand);
    if (work.inputs[k].kind == Input::elements) {
      const std::int64_t own = binding.select(operand).count;
      if (model != plan::none && own != count) {
        fail(source.position(),
             fmt::format("the sizes differ: '{}' has {} and '{}' has {} elements", source.text(), own,
                         binding.reference(model).text(), count),
             own == 1 && source.subscripts().empty()
                 ? fmt::format("'{}[0]' reads its one element for all", source.text())
                 : "");
      }
      if (model == plan::none) model = operand;
      count = own;
    }
    if (work.kind == Kind::map && source.buffer == binding.reference(work.target).buffer &&
        reads_target_elsewhere(binding, operand, binding.select(work.target))) {
      fail(source.position(),
           fmt::format("'{}' reads the target '{}' at another index, so the result would depend on timing",
                       source.text(), binding.reference(work.target).text()),
           "copy what it needs to another buffer first");
    }
  }
  return count;
}

std::int64_t evaluate_limit(const Binding& binding, const plan::GeneratedWork& work) {
  const std::int64_t limit = binding.plan.cells.evaluate_int(*work.limit);
  if (limit < 0)
    fail(work.limit->position(), fmt::format("node '{}' cannot make {} passes", binding.node.path, limit));
  std::array<std::byte, 8> element{};
  if (work.target != plan::none && !store_element(binding.type(work.target), limit, element.data())) {
    fail(work.limit->position(),
         fmt::format("a count of {} passes does not fit the index '{}', which holds {}", limit,
                     binding.reference(work.target).text(), to_string(binding.type(work.target))));
  }
  return limit;
}

void store_input(const Binding& binding, const plan::GeneratedWork& work, std::size_t k, std::int64_t count,
                 runtime::KernelOp& launch) {
  const plan::Cells& cells = binding.plan.cells;
  const codegen::Input& input = work.inputs[k];
  const auto offset = static_cast<std::uint32_t>(8 * k);
  const auto store = [&](auto value) { store_at(launch.arguments, offset, value); };
  const auto lend = [&](runtime::Span span) {
    store(span.address());
    launch.accesses.push_back({std::move(span), true});
  };
  switch (input.kind) {
    case Input::integer:
      return store(cells.evaluate_int(*work.formula, input.term));
    case Input::floating:
      return store(cells.evaluate(*work.formula, input.term).as_float());
    case Input::elements:
    case Input::buffer:
      return store(launch.accesses[work.input_operands[k]].span.address());
    case Input::extent:
      return store(
          cells.value(work.formula->cells[work.formula->expr->terms[input.term].name]).shape[input.axis]);
    case Input::target:
    case Input::index:
      return store(launch.accesses[work.target].span.address());
    case Input::count:
      return store(count);
    case Input::scratch:
      return lend({binding.resources.scratch(), work.scratch_offset, work.scratch_bytes});
    case Input::fault:
      return lend({binding.resources.fault_record(), 0, sizeof(codegen::Fault)});
    case Input::ticket:
      return store(ticket_of(binding.node));
    case Input::limit:
      return store(evaluate_limit(binding, work));
    case Input::handle:
      return launch.handles.push_back({offset, binding.plan.nodes[work.conditionals[input.axis]].first_op});
  }
}

}  // namespace

void bind_work(const Binding& binding, const plan::GeneratedWork& work, runtime::Op& op) {
  const std::shared_ptr<runtime::Kernel>& kernel = binding.kernel(work.kernel);
  runtime::KernelOp& launch = blank_kernel_op(op);
  if (!binding.enabled) return;

  const std::int64_t count = count_elements(binding, work);
  if (work.kind != Kind::map && work.target != plan::none && binding.select(work.target).count != 1) {
    const plan::Reference& target = binding.reference(work.target);
    fail(target.position(), fmt::format("'{}' has {} elements, but {} needs exactly one", target.text(),
                                        binding.select(work.target).count,
                                        work.kind == Kind::reduce ? "the target of a 'reduce'" : "'index'"));
  }
  if (work.kind == Kind::map && count == 0) return;

  codegen::LaunchShape shape{1, 1};
  if (work.kind == Kind::map) shape = codegen::map_launch(binding.type(work.target), count);
  if (work.kind == Kind::reduce) shape = codegen::reduce_launch(count);
  launch.kernel = kernel;
  launch.grid.x = shape.blocks;
  launch.block.x = shape.threads;
  for (std::uint32_t k = 0; k < binding.node.operands.size(); ++k) {
    launch.accesses.push_back({binding.span(k, binding.select(k)), binding.node.operands[k].writes});
  }
  launch.arguments.resize(8 * work.inputs.size());
  for (std::size_t k = 0; k < work.inputs.size(); ++k) store_input(binding, work, k, count, launch);
  op.enabled = true;
}

}  // namespace hotgraph::bind
