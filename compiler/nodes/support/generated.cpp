#include "compiler/nodes/support/generated.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "hotgraph/array.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

using InputKind = codegen::Input::Kind;

bool is_known_on_host(const ir::ValueGraph& values, const ir::Formula& formula, dsl::TermId id) {
  const dsl::Term& term = formula.expr->terms[id];
  if (term.op == dsl::Operator::subscript) return false;
  if (term.op == dsl::Operator::name)
    return formula.cells[term.name] != ir::ValueGraph::index && !values[formula.cells[term.name]].is_buffer();
  return std::ranges::all_of(term.operands, [&](dsl::TermId operand) {
    return operand == dsl::no_term || is_known_on_host(values, formula, operand);
  });
}

/// Whether one thread of a `map` could read through this input what another writes.
bool reads_target_elsewhere(const ir::Binding& binding, std::uint32_t operand, const ir::Selection& target) {
  const ir::ValueGraph& values = binding.plan.values;
  const ir::Reference& source = binding.reference(operand);
  ir::Selection read = binding.select(operand);
  bool moves_with_target = !source.takes_all;
  if (source.takes_all) {
    const std::span<const dsl::Subscript> indices =
        source.formula.expr->subscripts_of(source.formula.expr->terms[source.term]);
    const dsl::Term& first = source.formula.expr->terms[indices.front().lo];
    moves_with_target = indices.size() == 1 && first.op == dsl::Operator::name &&
                        source.formula.cells[first.name] == ir::ValueGraph::index;
    if (std::ranges::all_of(indices, [&](const dsl::Subscript& index) {
          return is_known_on_host(values, source.formula, index.lo);
        })) {
      try {
        read = ir::select(values, source, indices);
      } catch (const PipelineError&) {
        return false;  // Out of range: the kernel reports that, if it gets that far, and reads nothing.
      }
    }
  }
  // One element is one thread, which reads before it writes.
  if (target.count == 1 || (moves_with_target && read.offset == target.offset)) return false;
  return ir::overlap(read, target, binding.plan.shape_of(source.buffer));
}

/// Checks the operands against each other, and returns the number of elements of the statement.
std::int64_t count_elements(const ir::Binding& binding, const GeneratedWork& work) {
  std::uint32_t model = work.kind == GeneratedWork::Kind::map ? work.target : ir::none;
  std::int64_t count = model == ir::none ? 0 : binding.select(model).count;
  for (std::size_t k = 0; k < work.inputs.size(); ++k) {
    const std::uint32_t operand = work.input_operands[k];
    if (operand == ir::none) continue;
    const ir::Reference& source = binding.reference(operand);
    if (work.inputs[k].kind == InputKind::elements) {
      const std::int64_t own = binding.select(operand).count;
      if (model != ir::none && own != count) {
        fail(source.position(),
             fmt::format("the sizes differ: '{}' has {} and '{}' has {} elements", source.text(), own,
                         binding.reference(model).text(), count),
             own == 1 && source.subscripts().empty()
                 ? fmt::format("'{}[0]' reads its one element for all", source.text())
                 : "");
      }
      if (model == ir::none) model = operand;
      count = own;
    }
    if (work.kind == GeneratedWork::Kind::map && source.buffer == binding.reference(work.target).buffer &&
        reads_target_elsewhere(binding, operand, binding.select(work.target))) {
      fail(source.position(),
           fmt::format("'{}' reads the target '{}' at another index, so the result would depend on timing",
                       source.text(), binding.reference(work.target).text()),
           "copy what it needs to another buffer first");
    }
  }
  return count;
}

std::int64_t evaluate_limit(const ir::Binding& binding, const GeneratedWork& work) {
  const std::int64_t limit = binding.plan.values.evaluate_int(*work.limit);
  if (limit < 0)
    fail(work.limit->position(), fmt::format("node '{}' cannot run {} iterations", binding.node.path, limit));
  std::array<std::byte, 8> element{};
  if (work.target != ir::none && !store_element(binding.type(work.target), limit, element.data())) {
    fail(work.limit->position(),
         fmt::format("a count of {} iterations does not fit the index '{}', which holds {}", limit,
                     binding.reference(work.target).text(), to_string(binding.type(work.target))));
  }
  return limit;
}

void store_input(const ir::Binding& binding, const GeneratedWork& work, std::size_t k, std::int64_t count,
                 runtime::KernelOp& launch) {
  const ir::ValueGraph& values = binding.plan.values;
  const codegen::Input& input = work.inputs[k];
  const auto offset = static_cast<std::uint32_t>(8 * k);
  const auto store = [&](auto value) { ir::store_at(launch.arguments, offset, value); };
  const auto lend = [&](runtime::Span span) {
    store(span.address());
    launch.accesses.push_back({std::move(span), true});
  };
  switch (input.kind) {
    case InputKind::integer:
      return store(values.evaluate_int(*work.formula, input.term));
    case InputKind::floating:
      return store(values.evaluate(*work.formula, input.term).as_float());
    case InputKind::elements:
    case InputKind::buffer:
      return store(launch.accesses[work.input_operands[k]].span.address());
    case InputKind::extent:
      return store(
          values.value(work.formula->cells[work.formula->expr->terms[input.term].name]).shape[input.axis]);
    case InputKind::target:
    case InputKind::index:
      return store(launch.accesses[work.target].span.address());
    case InputKind::count:
      return store(count);
    case InputKind::scratch:
      return lend({binding.resources.scratch(), binding.node.scratch_offset, binding.node.scratch_bytes});
    case InputKind::fault:
      return lend({binding.resources.fault_record(), 0, sizeof(codegen::Fault)});
    case InputKind::ticket:
      return store(ticket_of(binding.node));
    case InputKind::limit:
      return store(evaluate_limit(binding, work));
    case InputKind::handle:
      return launch.handles.push_back({offset, binding.plan.nodes[work.conditionals[input.axis]].first_op});
  }
}

}  // namespace

void GeneratedWork::bind(const ir::Binding& binding) const {
  const std::shared_ptr<runtime::Kernel>& loaded = binding.kernel(kernel);
  runtime::Op& op = binding.ops[0];
  runtime::KernelOp& launch = ir::blank_kernel_op(op);
  if (!binding.enabled) return;

  const std::int64_t count = count_elements(binding, *this);
  if (kind != Kind::map && target != ir::none && binding.select(target).count != 1) {
    const ir::Reference& element = binding.reference(target);
    fail(element.position(), fmt::format("'{}' has {} elements, but {} needs exactly one", element.text(),
                                         binding.select(target).count,
                                         kind == Kind::reduce ? "the target of a 'reduce'" : "'index'"));
  }
  if (kind == Kind::map && count == 0) return;

  codegen::LaunchShape shape{1, 1};
  if (kind == Kind::map) shape = codegen::map_launch(binding.type(target), count);
  if (kind == Kind::reduce) shape = codegen::reduce_launch(count);
  launch.kernel = loaded;
  launch.grid.x = shape.blocks;
  launch.block.x = shape.threads;
  binding.add_accesses(launch);
  launch.arguments.resize(8 * inputs.size());
  for (std::size_t k = 0; k < inputs.size(); ++k) store_input(binding, *this, k, count, launch);
  op.enabled = true;
}

ir::KernelId add_generated_kernel(ir::Plan& plan, std::string name, std::string source,
                                  std::size_t parameters) {
  ir::Kernel kernel{.symbol = std::move(name), .source = std::move(source), .prelude = codegen::prelude()};
  for (std::uint32_t k = 0; k < parameters; ++k) kernel.parameters.push_back({8 * k, 8});
  return plan.add_kernel(std::move(kernel));
}

GeneratedWork& generate(NodeBuilder& builder, GeneratedWork::Kind kind, codegen::GeneratedKernel kernel,
                        const std::optional<ir::Formula>& formula) {
  auto& work = builder.make<GeneratedWork>();
  work.kind = kind;
  work.inputs = std::move(kernel.inputs);
  work.formula = formula;
  work.run_length = kernel.run_length;
  for (const codegen::Input& input : work.inputs) {
    std::uint32_t& operand = work.input_operands.emplace_back(ir::none);
    if (input.kind != InputKind::elements && input.kind != InputKind::buffer) continue;
    ir::Reference part = refer(builder.plan().values, *formula, input.term, builder.node().swapped.get());
    part.takes_all = input.kind == InputKind::buffer;
    require_contiguous(part);
    operand = builder.add_operand(std::move(part), false);
  }
  work.kernel = add_generated_kernel(builder.plan(), std::move(kernel.name), std::move(kernel.source),
                                     work.inputs.size());
  builder.node().scratch_bytes = kernel.scratch_bytes;
  return work;
}

std::int64_t ticket_of(const ir::Node& node) {
  // A hash rather than the node's number, so that it means the same before and after a reload.
  return static_cast<std::int64_t>(std::hash<std::string>{}(node.path) >> 1);
}

}  // namespace hotgraph::nodes
