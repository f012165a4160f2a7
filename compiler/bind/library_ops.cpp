#include "compiler/bind/library_ops.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "runtime/support/diagnostics.hpp"

namespace hotgraph::bind {
namespace {

using CallPtr = std::shared_ptr<const runtime::LibraryCall>;

runtime::LibraryWork evaluate_work(const Binding& binding) {
  if (const auto* gemm = std::get_if<plan::GemmWork>(&binding.node.work)) return evaluate(binding, *gemm);
  if (const auto* fft = std::get_if<plan::FftWork>(&binding.node.work)) return evaluate(binding, *fft);
  return evaluate(binding, std::get<plan::CallWork>(binding.node.work));
}

/// Whether a param or `launch` leads to one of the cells `pending`.
bool follows_an_input(const plan::Cells& cells, std::vector<plan::CellId> pending) {
  std::set<plan::CellId> seen;
  const auto visit = [&](const plan::Formula& formula) {
    std::ranges::copy_if(formula.cells, std::back_inserter(pending),
                         [&](plan::CellId id) { return seen.insert(id).second; });
  };
  while (!pending.empty()) {
    const plan::Cell& cell = cells[pending.back()];
    pending.pop_back();
    if (cell.kind == plan::Cell::Kind::input) return true;
    std::ranges::for_each(cell.formulas, visit);
    if (cell.reference) visit(cell.reference->formula);
  }
  return false;
}

CallPtr prepare(const Binding& binding, runtime::LibraryWork work, const CallPtr& before) {
  if (before && before->work() == work) return before;
  try {
    return binding.resources.prepare(
        {.node = binding.node.path,
         .work = std::move(work),
         .under_conditional = plan::is_under_conditional(binding.plan, binding.node),
         .varies = follows_an_input(binding.plan.cells, binding.node.reads),
         .replaces = before.get()});
  } catch (const InputError& error) {
    fail(binding.node.source->position, error.message());
  }
}

/// A node that does not run still holds the kernels that it would run, so that it can be enabled in place.
/// Where those cannot be had, it keeps what it has.
CallPtr prepare_idle(const Binding& binding, const CallPtr& before) {
  CallPtr call;
  try {
    call = prepare(binding, evaluate_work(binding), before);
  } catch (const PipelineError&) {
    call = prepare(binding, runtime::NoWork{}, before);
  }
  return before && before->form() != call->form() ? before : call;
}

}  // namespace

void bind_library(const Binding& binding, runtime::Op& op, const runtime::OpNode* live) {
  const auto* old = live == nullptr ? nullptr : std::get_if<runtime::LibraryOp>(&live->op.work);
  const CallPtr before = old == nullptr ? nullptr : old->call;
  runtime::LibraryWork work = binding.enabled ? evaluate_work(binding) : runtime::NoWork{};
  const bool runs = !std::holds_alternative<runtime::NoWork>(work);
  op = {runtime::LibraryOp{runs ? prepare(binding, std::move(work), before) : prepare_idle(binding, before)},
        runs};
}

}  // namespace hotgraph::bind
