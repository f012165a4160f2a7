#pragma once

#include <cstdint>
#include <string>

#include "dsl/expr/expr.hpp"
#include "hotgraph/types.hpp"

namespace hotgraph::dsl {

/// What the names of one expression stand for, by their index in `Expr::names`.
class Environment {
 public:
  [[nodiscard]] virtual Value scalar(std::uint32_t name) const = 0;
  [[nodiscard]] virtual const Shape& shape(std::uint32_t name) const = 0;
  [[nodiscard]] virtual ElementType element_type(std::uint32_t name) const = 0;
  /// The value of `x.size`, which for a buffer of structs is not the number of its bytes.
  [[nodiscard]] virtual std::int64_t size(std::uint32_t name) const { return element_count(shape(name)); }

 protected:
  ~Environment() = default;
};

/// Evaluates one term, which reads no buffer element, without allocating. `and`, `or` and `select`
/// evaluate only what they need. Throws `PipelineError` at the term that overflows or divides by zero.
[[nodiscard]] Value evaluate(const Expr& expr, TermId term, const Environment& environment);

/// The value of an expression that uses only built-in names, such as a command line's `2**20`.
/// Throws `PipelineError`.
[[nodiscard]] Value evaluate_constant(const Expr& expr);

}  // namespace hotgraph::dsl
