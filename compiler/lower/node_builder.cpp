#include "compiler/lower/node_builder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/support/diagnostics.hpp"

namespace hotgraph::lower {
namespace {

bool is_everything(const dsl::Subscript& subscript) {
  return subscript.is_range && subscript.lo == dsl::no_term && subscript.hi == dsl::no_term;
}

Shape fixed_shape(const plan::Cells& cells, plan::CellId id) {
  const plan::Cell& cell = cells[id];
  const auto is_constant = [](const plan::Formula& axis) { return axis.cells.empty(); };
  const bool is_fixed =
      cell.kind == plan::Cell::Kind::buffer && std::ranges::all_of(cell.formulas, is_constant);
  return is_fixed ? cell.value.shape : Shape{};
}

}  // namespace

plan::Reference refer(const plan::Cells& cells, plan::Formula formula, dsl::TermId term,
                      const plan::Exchange* exchange) {
  plan::Reference reference{std::move(formula), term};
  const plan::Cell& base = cells[reference.base()];
  // Of a buffer whose file cannot be read, not even the type is known.
  if (base.kind == plan::Cell::Kind::buffer) (void)cells.value(reference.base());

  const std::span<const dsl::Subscript> subscripts = reference.subscripts();
  if (subscripts.size() > base.rank) {
    fail(reference.position(),
         fmt::format("'{}' has {} subscripts, but the buffer has {} {}", reference.text(), subscripts.size(),
                     base.rank, base.rank == 1 ? "axis" : "axes"));
  }
  const auto first_range = std::ranges::find(subscripts, true, &dsl::Subscript::is_range);
  reference.is_region =
      first_range != subscripts.end() && !std::all_of(first_range + 1, subscripts.end(), is_everything);
  reference.rank = base.rank - static_cast<std::uint32_t>(
                                   std::ranges::count(subscripts, false, &dsl::Subscript::is_range));
  reference.buffer = base.buffer;
  if (exchange != nullptr && exchange->contains(base.buffer)) reference.buffer = exchange->at(base.buffer);
  return reference;
}

void require_contiguous(const plan::Reference& reference) {
  if (!reference.is_region) return;
  fail(reference.position(),
       fmt::format("'{}' is a region, whose elements may lie apart; only memcpy and memset take one",
                   reference.text()),
       "slice the first axis alone, or copy the region to a buffer of its own");
}

bool is_reference(const plan::Cells& cells, const plan::Formula& formula) {
  const dsl::Term& root = formula.expr->terms.back();
  return (root.op == dsl::Operator::name || root.op == dsl::Operator::subscript) &&
         cells[formula.cells[root.name]].is_buffer();
}

codegen::TypedExpr typed(const plan::Cells& cells, const plan::Formula& formula) {
  using Kind = codegen::NameType::Kind;
  codegen::TypedExpr result{formula.expr};
  for (const plan::CellId id : formula.cells) {
    const plan::Cell& cell = cells[id];
    if (cell.kind == plan::Cell::Kind::buffer) (void)cells.value(id);
    const Kind kind =
        cell.is_buffer() ? Kind::buffer : (id == plan::Cells::index ? Kind::index : Kind::scalar);
    result.names.push_back({kind, cell.type, cell.element, cell.rank, fixed_shape(cells, id)});
  }
  return result;
}

NodeBuilder::NodeBuilder(plan::Plan& plan, plan::Node& node) : plan_(plan), node_(node) { follow(node.gate); }

plan::Formula NodeBuilder::use(const dsl::Expr& expr) {
  plan::Formula formula = plan_.resolve(node_.scope, expr);
  node_.reads.insert(node_.reads.end(), formula.cells.begin(), formula.cells.end());
  return formula;
}

std::vector<plan::Formula> NodeBuilder::use(const std::vector<dsl::Expr>& exprs) {
  std::vector<plan::Formula> formulas;
  formulas.reserve(exprs.size());
  for (const dsl::Expr& expr : exprs) formulas.push_back(use(expr));
  return formulas;
}

std::optional<plan::Formula> NodeBuilder::use(const std::optional<dsl::Expr>& expr) {
  return expr ? std::optional{use(*expr)} : std::nullopt;
}

std::uint32_t NodeBuilder::add_operand(plan::Reference reference, bool writes) {
  follow(plan_.buffers[reference.buffer].cell);
  node_.operands.push_back({std::move(reference), writes});
  return static_cast<std::uint32_t>(node_.operands.size() - 1);
}

std::uint32_t NodeBuilder::region(const dsl::Expr& expr, bool writes) {
  return add_operand(refer(plan_.cells, use(expr), expr.root(), node_.exchange.get()), writes);
}

std::uint32_t NodeBuilder::operand(const dsl::Expr& expr, bool writes) {
  const std::uint32_t index = region(expr, writes);
  require_contiguous(reference(index));
  return index;
}

plan::GeneratedWork& NodeBuilder::generate(plan::GeneratedWork::Kind kind, codegen::GeneratedKernel kernel,
                                           const std::optional<plan::Formula>& formula) {
  using Input = codegen::Input::Kind;
  plan::GeneratedWork work{.kind = kind,
                           .inputs = std::move(kernel.inputs),
                           .formula = formula,
                           .scratch_bytes = kernel.scratch_bytes,
                           .run_length = kernel.run_length};
  plan::Kernel compiled{.symbol = std::move(kernel.name),
                        .source = std::string{codegen::prelude()} + kernel.source};
  for (const codegen::Input& input : work.inputs) {
    compiled.parameters.push_back({static_cast<std::uint32_t>(8 * compiled.parameters.size()), 8});
    std::uint32_t index = plan::none;
    if (input.kind == Input::elements || input.kind == Input::buffer) {
      plan::Reference part = refer(plan_.cells, *formula, input.term, node_.exchange.get());
      part.takes_all = input.kind == Input::buffer;
      require_contiguous(part);
      index = add_operand(std::move(part), false);
    }
    work.input_operands.push_back(index);
  }
  work.kernel = plan_.add_kernel(std::move(compiled));
  return set(std::move(work));
}

void NodeBuilder::finish() {
  std::vector<plan::CellId>& reads = node_.reads;
  std::erase_if(reads, [&](plan::CellId id) {
    return id == plan::Cells::index || plan_.cells[id].kind == plan::Cell::Kind::constant;
  });
  std::ranges::sort(reads);
  reads.erase(std::unique(reads.begin(), reads.end()), reads.end());
}

}  // namespace hotgraph::lower
