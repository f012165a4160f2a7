#include "compiler/plan/plan.hpp"

#include "runtime/support/diagnostics.hpp"

namespace hotgraph::plan {

CellId Plan::find(ScopeId scope, std::string_view name) const {
  for (; scope != none; scope = scopes[scope].outer) {
    if (const auto found = scopes[scope].names.find(name); found != scopes[scope].names.end())
      return found->second;
  }
  return none;
}

Formula Plan::resolve(ScopeId scope, const dsl::Expr& expr) const {
  Formula formula{&expr};
  formula.cells.reserve(expr.names.size());
  for (const std::string& name : expr.names) {
    const CellId cell = find(scope, name);
    if (cell == none) internal_error("the name '" + name + "' passed the checks but is not defined");
    formula.cells.push_back(cell);
  }
  return formula;
}

std::vector<Formula> Plan::resolve(ScopeId scope, const std::vector<dsl::Expr>& exprs) const {
  std::vector<Formula> formulas;
  formulas.reserve(exprs.size());
  for (const dsl::Expr& expr : exprs) formulas.push_back(resolve(scope, expr));
  return formulas;
}

std::optional<Formula> Plan::resolve(ScopeId scope, const std::optional<dsl::Expr>& expr) const {
  return expr ? std::optional{resolve(scope, *expr)} : std::nullopt;
}

KernelId Plan::add_kernel(Kernel kernel) {
  const auto [entry, added] =
      kernel_ids.try_emplace({kernel.module, kernel.symbol}, static_cast<KernelId>(kernels.size()));
  if (added) kernels.push_back(std::move(kernel));
  return entry->second;
}

std::size_t Plan::add_scratch(std::size_t bytes) {
  constexpr std::size_t alignment = 256;
  scratch.push_back(bytes);
  return std::exchange(scratch_bytes, scratch_bytes + (bytes + alignment - 1) / alignment * alignment);
}

}  // namespace hotgraph::plan
