#include "engine/instance/edited_init.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>

namespace hotgraph::detail {
namespace {

bool differ_in_spaces_alone(const dsl::Expr& a, const dsl::Expr& b) {
  const auto inked = [](std::string text) {
    std::erase_if(text, [](char c) { return c == ' ' || c == '\n'; });
    return text;
  };
  return inked(a.text) == inked(b.text);
}

bool hold_the_same(const ir::CellValue& a, const ir::CellValue& b) {
  const bool are_nan = std::isnan(a.scalar.as_float()) && std::isnan(b.scalar.as_float());
  return (a.scalar == b.scalar || are_nan) && a.shape == b.shape;
}

class InitComparison {
 public:
  InitComparison(const ir::Plan& before, ir::ScopeId old_scope, const ir::Plan& now, ir::ScopeId new_scope,
                 bool counts_values)
      : before_(before),
        now_(now),
        old_scope_(old_scope),
        new_scope_(new_scope),
        counts_values_(counts_values) {}

  bool same(const dsl::ExprPtr& a, const dsl::ExprPtr& b) {
    return add(before_.resolve(old_scope_, a), now_.resolve(new_scope_, b)) && cells_stand();
  }
  bool same(const dsl::ListContents& a, const dsl::ListContents& b) {
    return std::ranges::equal(a.values, b.values, [&](const auto& x, const auto& y) { return same(x, y); });
  }
  bool same(const dsl::RandomContents& a, const dsl::RandomContents& b) {
    return a.normal == b.normal && (a.seed && b.seed ? same(a.seed, b.seed) : !a.seed && !b.seed);
  }
  static bool same(const auto& /*a*/, const auto& /*of_another_kind*/) { return false; }

 private:
  /// Compares the text, and leaves the names for `cells_stand`.
  bool add(const ir::Formula& a, const ir::Formula& b) {
    if (!differ_in_spaces_alone(*a.expr, *b.expr) || a.cells.size() != b.cells.size()) return false;
    for (std::size_t k = 0; k < a.cells.size(); ++k) {
      if (seen_.emplace(a.cells[k], b.cells[k]).second) pending_.emplace_back(a.cells[k], b.cells[k]);
    }
    return true;
  }

  bool cells_stand() {
    while (!pending_.empty()) {
      const auto [old_id, new_id] = pending_.back();
      pending_.pop_back();
      const ir::Cell& a = before_.values[old_id];
      const ir::Cell& b = now_.values[new_id];
      if (a.kind == ir::Cell::Kind::scalar && b.kind == a.kind) {
        if (!add(a.formulas.front(), b.formulas.front())) return false;
      } else if ((counts_values_ || b.kind != a.kind) && new_id != ir::ValueGraph::launch) {
        if (!hold_the_same(a.value, b.value)) return false;
      }
    }
    return true;
  }

  const ir::Plan& before_;
  const ir::Plan& now_;
  ir::ScopeId old_scope_;
  ir::ScopeId new_scope_;
  bool counts_values_;
  std::set<std::pair<ir::CellId, ir::CellId>> seen_;
  std::vector<std::pair<ir::CellId, ir::CellId>> pending_;
};

}  // namespace

bool is_init_edited(const ir::Plan& before, const ir::Buffer& was, const ir::Plan& now, const ir::Buffer& is,
                    bool counts_values) {
  if (was.init == nullptr || is.init == nullptr) return was.init != is.init;
  InitComparison comparison{before, was.scope, now, is.scope, counts_values};
  return !std::visit([&](const auto& a, const auto& b) { return comparison.same(a, b); }, *was.init,
                     *is.init);
}

}  // namespace hotgraph::detail
