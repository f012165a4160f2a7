#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/ir/value_graph.hpp"

namespace hotgraph::ir {

/// `constant + k1 * atom1 + k2 * atom2 + ...`, where an atom is a param or anything else that is not a sum.
struct Linear {
  /// Large enough for any offset, and small enough that no product of two overflows.
  __extension__ using Number = __int128;

  Number constant = 0;
  std::vector<std::pair<std::uint32_t, Number>> terms{};  ///< Sorted by atom, and none is zero.

  [[nodiscard]] bool is_constant() const { return terms.empty(); }
  [[nodiscard]] Number coefficient(std::uint32_t atom) const;
  /// `*this + factor * other`.
  [[nodiscard]] Linear plus(const Linear& other, Number factor = 1) const;

  friend bool operator==(const Linear&, const Linear&) = default;
  friend bool operator<(const Linear& a, const Linear& b) {
    return std::tie(a.constant, a.terms) < std::tie(b.constant, b.terms);
  }
};

/// The rows `lo` to `hi` of a buffer's first axis, for every value of the params.
struct Rows {
  Linear lo;
  Linear hi;

  friend bool operator==(const Rows&, const Rows&) = default;
  friend bool operator<(const Rows& a, const Rows& b) { return std::tie(a.lo, a.hi) < std::tie(b.lo, b.hi); }
};

/// Writes subscripts as sums over the params, so that slices can be compared without knowing any value.
class Linearizer {
 public:
  explicit Linearizer(const ValueGraph& values) : values_(values) {}

  /// The rows of its buffer that a reference stays within; nothing when that may be all of them.
  [[nodiscard]] std::optional<Rows> rows(const Reference& reference);
  [[nodiscard]] std::vector<Linear> shape(const Reference& reference) { return study(reference).shape; }
  /// How many elements it has.
  [[nodiscard]] Linear size(const Reference& reference) { return size(shape(reference)); }
  [[nodiscard]] Linear size(std::span<const Linear> shape);
  /// Whether the two always mean the same elements.
  [[nodiscard]] bool are_same(const Reference& a, const Reference& b);
  [[nodiscard]] Linear value(const Formula& formula) { return of(formula, formula.expr->root()); }
  /// The atoms, none of them a product, whose product `atom` is. Sorted.
  [[nodiscard]] std::vector<std::uint32_t> factors(std::uint32_t atom) const;

 private:
  struct Facts {
    Linear scalar;
    std::vector<Linear> shape;
    std::optional<Rows> rows;
    bool keeps_first_axis = true;  ///< Whether a view's first axis is its buffer's.
  };

  [[nodiscard]] const Facts& facts(CellId id);
  [[nodiscard]] Facts study(CellId id);
  [[nodiscard]] Facts study(const Reference& reference);
  [[nodiscard]] Linear of(const Formula& formula, dsl::TermId id);
  [[nodiscard]] Linear of_operator(const Formula& formula, dsl::TermId id);
  [[nodiscard]] Linear product(const Linear& a, const Linear& b);
  [[nodiscard]] Linear size_of_buffer(CellId id, bool skips_last_axis);
  /// Keeps sums short and their numbers small, by making an atom of any other.
  [[nodiscard]] Linear bounded(Linear sum);
  [[nodiscard]] Linear atom(int tag, std::vector<Linear> parts);

  const ValueGraph& values_;
  std::unordered_map<CellId, Facts> facts_;
  std::map<std::pair<int, std::vector<Linear>>, std::uint32_t> atoms_;
  std::map<std::uint32_t, std::vector<std::uint32_t>> factors_;  ///< Of the atoms that are products.
};

}  // namespace hotgraph::ir
