#include "compiler/codegen/statement_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace hotgraph::codegen {
namespace {

using Operation = Reduction;

bool is_wide(ElementType type) { return type == ElementType::f64 || type == ElementType::c128; }

Setting statement_setting(ElementType target, const TypedExpr& value) {
  const auto reads_wide = [&](const dsl::Term& term) {
    return reads_buffer(value, term) && is_wide(value.names[term.name].element);
  };
  return {.wide_floats = is_wide(target) || std::ranges::any_of(value.expr->terms, reads_wide)};
}

std::string_view device_name(Operation operation) {
  if (operation == Operation::sum) return "Sum";
  return operation == Operation::min ? "Min" : "Max";
}

}  // namespace

StatementWriter::StatementWriter(KernelWriter& writer, ElementType target_type, const TypedExpr& value)
    : kernel(writer),
      is_whole(is_integer(target_type)),
      type(device_type(target_type)),
      target(kernel.parameter({.kind = Input::Kind::target}, type + "*")),
      count(kernel.parameter({.kind = Input::Kind::count}, "i64")),
      expression(kernel, value, statement_setting(target_type, value)) {
  if (!is_complex(target_type))
    expression.require_real(expression.value(), fmt::format("a target of type {}", to_string(target_type)));
}

std::string StatementWriter::define_map() const {
  return expression.define(type, fmt::format("convert<{}>({})", type, expression.value().code));
}

ReduceWriter::ReduceWriter(StatementWriter& statement, Operation operation)
    : statement_(statement), operation_(device_name(operation)) {
  ExpressionWriter& expression = statement.expression;
  const TermFacts& value = *expression.value().facts;
  if (operation != Operation::sum)
    expression.require_real(expression.value(), operation == Operation::min ? "min" : "max");
  type_ = run_ = total_ = value.domain == Domain::boolean ? "i64" : expression.operators().type_of(value);
  scratch_ = statement.kernel.parameter({.kind = Input::Kind::scratch}, "u32*");
  if (operation != Operation::sum) return;
  if (value.is_whole()) {
    const bool run_fits = value.bits + static_cast<int>(std::bit_width(pack_bytes)) < TermFacts::any_size;
    run_ = run_fits ? "i64" : "Exact";
    total_ = "Exact";
  } else {
    total_ = value.domain == Domain::real ? "f64" : "c128";
  }
  if (total_ != "f64") total_bytes_ = 16;
}

// It fixes the order of a sum, so it follows the type of the value and not those of the buffers.
std::uint32_t ReduceWriter::run_length() const {
  if (statement_.expression.value().facts->is_whole()) return 0;
  return type_ == "f32" ? 8 : 4;
}

std::string ReduceWriter::define() const {
  const ExpressionWriter& expression = statement_.expression;
  return expression.define(type_, expression.value().code) + fmt::format("  Reduction<{}, {}, {}> {};\n",
                                                                         operation_, run_, total_,
                                                                         statement_.kernel.local("sums"));
}

std::string ReduceWriter::finish() {
  KernelWriter& kernel = statement_.kernel;
  const bool is_exact = total_ == "Exact";
  // Even for a float target, a sum of integers has 64 bits.
  const std::string_view bound = statement_.is_whole ? std::string_view{statement_.type} : type_;
  std::string result = is_exact ? fmt::format("{}(total.low)", bound) : "total";
  result = fmt::format("convert<{}>({})", statement_.type, result);
  if (is_exact || (statement_.is_whole && total_ != bound)) {
    const std::string fault = statement_.is_whole
                                  ? kernel.note(Fault::total_out_of_range, dsl::no_term, "approximate(total)")
                                  : kernel.note(Fault::overflow, dsl::no_term);
    result =
        fmt::format("fits<{}>(total) ? {} : ({}, convert<{}>(0.0f))", bound, result, fault, statement_.type);
  }
  // An infinity saturates to the extreme of any target.
  return fmt::format(
      "    const auto total = {}.total;\n    *{} = {} > 0 ? {} : convert<{}>({}::identity<f32>());\n",
      kernel.local("sums"), statement_.target, statement_.count, result, statement_.type, operation_);
}

}  // namespace hotgraph::codegen
