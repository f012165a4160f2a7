#pragma once

#include <cstring>
#include <limits>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "compiler/codegen/generated_kernel.hpp"
#include "dsl/expr/evaluate.hpp"
#include "dsl/text.hpp"
#include "hotgraph/array.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::codegen {

using Int = std::int64_t;
inline constexpr Int lowest_int = std::numeric_limits<Int>::min();
inline constexpr Int highest_int = std::numeric_limits<Int>::max();
inline constexpr std::uint64_t highest_u64 = std::numeric_limits<std::uint64_t>::max();
inline constexpr float inf = std::numeric_limits<float>::infinity();
inline constexpr float nan = std::numeric_limits<float>::quiet_NaN();

template <Element T>
Array array(const std::vector<T>& elements, Shape shape = {}) {
  if (shape.empty()) shape = {std::ssize(elements)};
  const auto bytes = std::as_bytes(std::span{elements});
  return {element_type_of<T>, std::move(shape), {bytes.begin(), bytes.end()}};
}

template <Element T>
T element(const Array& array, std::size_t index = 0) {
  T value;
  std::memcpy(&value, &array.bytes.at(index * sizeof(T)), sizeof(T));
  return value;
}

/// `f32: 1.0 -0.0 nan`. Equal for arrays that have the same bits, apart from those of a NaN.
std::string spell(const Array& array);

/// Params and buffers. `i` is the index.
using Names = std::map<std::string, std::variant<Value, Array>>;

/// An expression, and what its names stand for.
class Formula final : public dsl::Environment {
 public:
  Formula(std::string text, Names names)
      : expr_(dsl::parse_expr(std::move(text), {})), names_(std::move(names)) {}

  [[nodiscard]] const dsl::Expr& expr() const { return expr_; }
  /// It points into this formula.
  [[nodiscard]] TypedExpr typed() const;
  /// The host's value, but with the device's overflow: no int on the way may leave the range of an `i64`.
  [[nodiscard]] Value evaluate(dsl::TermId term) const {
    using enum dsl::Operator;
    const dsl::Operator op = expr_.terms[term].op;
    const auto& operands = expr_.terms[term].operands;
    if (op == select) return evaluate(operands[evaluate(operands[0]).as_bool() ? 1 : 2]);
    if (op == logical_and || op == logical_or)
      return evaluate(operands[evaluate(operands[0]).as_bool() == (op == logical_and) ? 1 : 0]);
    for (const dsl::TermId operand : operands) {
      if (operand != dsl::no_term) (void)evaluate(operand);
    }
    const Value value = dsl::evaluate(expr_, term, *this);
    if (value.is_large())
      fail(expr_.position, dsl::quote(expr_.text_of(term)) + " overflows a 64-bit integer");
    return value;
  }
  [[nodiscard]] const Array& buffer(std::uint32_t name) const { return std::get<Array>(find(name)); }

  [[nodiscard]] Value scalar(std::uint32_t name) const override { return std::get<Value>(find(name)); }
  [[nodiscard]] const Shape& shape(std::uint32_t name) const override { return buffer(name).shape; }
  [[nodiscard]] ElementType element_type(std::uint32_t name) const override { return buffer(name).type; }

 private:
  [[nodiscard]] const Names::mapped_type& find(std::uint32_t name) const {
    return names_.at(expr_.names[name]);
  }

  dsl::Expr expr_;
  Names names_;
};

}  // namespace hotgraph::codegen
