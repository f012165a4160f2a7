#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "compiler/codegen/kernel_writer.hpp"
#include "compiler/codegen/statements.hpp"
#include "compiler/codegen/term_facts.hpp"

namespace hotgraph::codegen {

/// Where an expression stands.
struct Setting {
  bool wide_floats{};  ///< Whether the statement's float type is `f64`. See `Precision`.
  bool is_condition{};
  /// Set in a fused kernel over rows, whose `divider` takes the divisors that are the same all along a row.
  const Layout* rows{};
};

/// A term, and the device code that names its value.
struct Operand {
  dsl::TermId term{};
  const TermFacts* facts{};
  std::string code{};
};

/// Writes the lines of a device function that apply operators to values, with their checks. A check that
/// fails returns from the function. Faults are noted for the term `user`.
class OperatorWriter {
 public:
  OperatorWriter(KernelWriter& kernel, Setting setting) : kernel_(kernel), setting_(setting) {}

  /// Code for the value of an operator that needs all of its operands.
  [[nodiscard]] std::string apply(const dsl::Term& term, const Operand& result,
                                  std::span<const Operand> operands);

  /// Code for `value` in the type of `user`.
  [[nodiscard]] std::string convert(const Operand& value, const Operand& user);
  [[nodiscard]] std::string integer(const Operand& value, dsl::TermId user);
  [[nodiscard]] std::string truth(const Operand& value, dsl::TermId user);
  /// In a condition, a NaN is a fault.
  void check_for_nan(const Operand& value, dsl::TermId user);
  void fail_if(std::string_view condition, Fault::Code code, dsl::TermId user, std::string_view value = "0");

  [[nodiscard]] std::string_view type_of(const TermFacts& facts) const;
  /// Declares a variable and returns its name.
  std::string declare(std::string_view type, std::string_view value = "{}");
  void line(std::string_view text);
  [[nodiscard]] const std::string& lines() const { return lines_; }

 private:
  [[nodiscard]] bool is_wide(const TermFacts& facts) const {
    return setting_.wide_floats || facts.precision == Precision::of_params ||
           facts.precision == Precision::of_long_integers;
  }
  std::string whole_number(std::string_view real, dsl::TermId user);
  std::string arithmetic(std::string_view function, const Operand& result, std::span<const Operand> operands);
  std::string scaling(std::string_view function, const Operand& result, std::span<const Operand> operands);
  std::string quotient(dsl::Operator op, const Operand& result, std::span<const Operand> operands);
  std::string power(const Operand& result, std::span<const Operand> operands);
  std::string shift(dsl::Operator op, const Operand& result, std::span<const Operand> operands);
  std::string bitwise(std::string_view symbol, const Operand& result, std::span<const Operand> operands);
  std::string compare(std::string_view symbol, const Operand& result, std::span<const Operand> operands);
  std::string rounding(std::string_view function, const Operand& result, const Operand& value);
  std::string arguments(const Operand& result, std::span<const Operand> operands);
  std::string call(std::string_view function, const Operand& result, std::span<const Operand> operands);

  KernelWriter& kernel_;
  Setting setting_;
  std::string lines_;
  std::size_t variables_ = 0;
};

}  // namespace hotgraph::codegen
