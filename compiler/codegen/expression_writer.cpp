#include "compiler/codegen/expression_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "dsl/text.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::codegen {
namespace {

using dsl::Operator;
using dsl::Term;
using dsl::TermId;

/// Every driver takes 4 KiB of parameters, which leaves a few for what the kernel adds.
constexpr std::size_t most_parameters = 500;

/// By its bits, so that it is exact and needs no special case for the lowest int or an infinity.
std::string literal_code(Value value) {
  if (value.is_large()) return fmt::format("u64({:#x}ull)", value.to_uint().value_or(0));
  if (!value.is_float()) return fmt::format("i64({:#x}ull)", static_cast<std::uint64_t>(value.as_int()));
  return fmt::format("bit_cast<f64>({:#x}ull)", std::bit_cast<std::uint64_t>(value.as_float()));
}

bool takes_complex(const Term& term) {
  using enum Operator;
  const Operator op = term.op;
  return op == negate || op == add || op == subtract || op == multiply || op == divide || op == abs ||
         op == conj || op == exp || op == real || op == imag || op == angle ||
         (op == cast && is_complex(term.type));
}

bool is_property(Operator op) {
  return op == Operator::size || op == Operator::bytes || op == Operator::shape;
}

}  // namespace

ExpressionWriter::ExpressionWriter(KernelWriter& kernel, const TypedExpr& typed, Setting setting)
    : kernel_(kernel),
      typed_(typed),
      expr_(*typed.expr),
      setting_(setting),
      facts_(find_facts(typed)),
      operators_(kernel, setting) {
  value_ = write(expr_.root(), false);
}

std::string ExpressionWriter::define(std::string_view type, std::string_view result) const {
  std::string parameters = setting_.is_condition ? "" : "i64 i";
  for (const Source& source : sources_) {
    parameters += fmt::format(", {} {}_element", device_type(source.type), source.parameter);
  }
  return fmt::format(
      "  const auto {} = [&]({}) __attribute__((always_inline)) -> {} {{\n{}{}    return {};\n  }};\n",
      kernel_.local("compute"), parameters, type, gathers_, operators_.lines(), result);
}

void ExpressionWriter::gather(TermId source, std::string_view offset) {
  const auto found = std::ranges::find(sources_, source, &Source::term);
  gathers_ += fmt::format("    const auto {0}_element = {0}[{1}];\n", found->parameter, offset);
  sources_.erase(found);
  check_parameters();
}

void ExpressionWriter::check_parameters() const {
  if (kernel_.parameters().size() <= most_parameters) return;
  reject(expr_.root(), fmt::format("uses more buffers and params than the limit of {}", most_parameters),
         "split it into several statements");
}

void ExpressionWriter::require_real(const Operand& operand, std::string_view what) const {
  if (operand.facts->domain != Domain::complex) return;
  reject(operand.term, fmt::format("is complex, which {} cannot take", what),
         "complex values have + - * /, conj and exp; abs, angle, real and imag give a real one");
}

void ExpressionWriter::reject(TermId id, std::string_view problem, std::string hint) const {
  fail(expr_.position_of(id), fmt::format("{} {}", dsl::quote(expr_.text_of(id)), problem), std::move(hint));
}

Operand ExpressionWriter::write(TermId id, bool may_be_skipped) {
  Operand result{id, &facts_[id]};
  const std::string code = compute(result, may_be_skipped);
  check_parameters();
  result.code = operators_.declare(operators_.type_of(*result.facts), code);
  return result;
}

std::string ExpressionWriter::compute(const Operand& result, bool may_be_skipped) {
  const Term& term = expr_.terms[result.term];
  if (result.facts->literal) return literal_code(*result.facts->literal);
  if (belongs_on_host(result.term, may_be_skipped)) return hoist(result);
  if (term.op == Operator::subscript || reads_buffer(typed_, term)) return read(result, may_be_skipped);
  if (term.op == Operator::shape) reject(result.term, "has an axis that depends on an element or on 'i'");
  if (term.op == Operator::name) {
    if (setting_.is_condition) reject(result.term, "means nothing in a condition, which is tested only once");
    return "i";
  }
  if (term.op == Operator::select || term.op == Operator::logical_and || term.op == Operator::logical_or) {
    return choose(result, may_be_skipped);
  }
  std::vector<Operand> operands;
  for (const TermId id : term.operands) {
    if (id == dsl::no_term) break;
    operands.push_back(write(id, may_be_skipped));
    if (!takes_complex(term)) require_real(operands.back(), dsl::quote(expr_.text_of(result.term)));
  }
  if (term.op == Operator::divide && setting_.rows != nullptr && operators_.type_of(*result.facts) == "f32" &&
      !(operands[0].facts->is_whole() && operands[1].facts->is_whole()) &&
      is_constant_in_row(term.operands[1])) {
    return fmt::format("divider({}, {})", operators_.convert(operands[0], result),
                       operators_.convert(operands[1], result));
  }
  return operators_.apply(term, result, operands);
}

bool ExpressionWriter::is_constant_in_row(TermId id) const {
  if (id == dsl::no_term || facts_[id].uniform) return true;
  const Term& term = expr_.terms[id];
  if (term.op != Operator::name && term.op != Operator::subscript)
    return std::ranges::all_of(term.operands, [&](TermId operand) { return is_constant_in_row(operand); });
  const auto walk = setting_.rows->walks.find(facts_[id].first_alike);
  return walk != setting_.rows->walks.end() && walk->second.in_row == Walk::InRow::constant;
}

/// The host would raise an error that the device may never meet, and would let a NaN pass a comparison.
bool ExpressionWriter::belongs_on_host(TermId id, bool may_be_skipped) const {
  const TermFacts& facts = facts_[id];
  if (!facts.uniform) return false;
  if (is_property(expr_.terms[id].op)) return true;
  // A parameter is an `i64`, which may not hold a `u64`.
  if (expr_.terms[id].op == Operator::cast && facts.domain == Domain::natural) return false;
  return !(may_be_skipped && facts.may_fail) && !(setting_.is_condition && facts.tests_floats);
}

std::string ExpressionWriter::hoist(const Operand& result) {
  const TermId term = result.facts->first_alike;
  if (result.facts->is_whole()) return kernel_.parameter({Input::Kind::integer, term}, "i64");
  return kernel_.parameter({Input::Kind::floating, term}, "f64");
}

std::string ExpressionWriter::choose(const Operand& result, bool may_be_skipped) {
  const Term& term = expr_.terms[result.term];
  const auto operand = [&](std::size_t k) {
    Operand value = write(term.operands[k], may_be_skipped || k > 0);
    require_real(value, dsl::quote(expr_.text_of(result.term)));
    return value;
  };
  const Operand test = operand(0);
  std::string chosen = operators_.declare(operators_.type_of(*result.facts));
  const auto assign = [&](const Operand& value) {
    operators_.line(fmt::format("{} = {};", chosen, operators_.convert(value, result)));
  };
  const char* sense = term.op == Operator::logical_or ? "!" : "";
  operators_.line(fmt::format("if ({}{}) {{", sense, operators_.truth(test, result.term)));
  assign(operand(1));
  operators_.line("} else {");
  assign(term.op == Operator::select ? operand(2) : test);
  operators_.line("}");
  return chosen;
}

std::string ExpressionWriter::read(const Operand& result, bool may_be_skipped) {
  const Term& term = expr_.terms[result.term];
  if (!reads_buffer(typed_, term)) reject(result.term, "has a subscript, but only a buffer takes one");
  const auto subscripts = expr_.subscripts_of(term);
  const std::uint32_t rank = typed_.names[term.name].rank;
  if (subscripts.size() > rank) {
    reject(result.term, fmt::format("has more indices than its buffer has axes, which is {}", rank));
  }
  return fmt::format(
      "convert<{}>({})", operators_.type_of(*result.facts),
      is_one_element(typed_, term) ? read_element(result, may_be_skipped) : read_source(result));
}

std::string ExpressionWriter::read_source(const Operand& result) {
  const Term& term = expr_.terms[result.term];
  const NameType& buffer = typed_.names[term.name];
  if (setting_.is_condition) {
    std::string zeros = "0";
    for (std::uint32_t axis = 1; axis < buffer.rank; ++axis) zeros += ", 0";
    reject(
        result.term, "is not a single element, which is all that can be read here",
        fmt::format("write `{}[{}]`, or `reduce` it into one element first", expr_.names[term.name], zeros));
  }
  for (const dsl::Subscript& subscript : expr_.subscripts_of(term)) {
    for (const TermId bound : {subscript.lo, subscript.hi}) {
      if (bound == dsl::no_term || facts_[bound].uniform) continue;
      reject(bound, "depends on an element or on 'i', so it cannot pick a slice or a row",
             "to read one element, give an index for every axis");
    }
  }
  const std::string parameter = kernel_.parameter({Input::Kind::elements, result.facts->first_alike},
                                                  fmt::format("const {}*", device_type(buffer.element)));
  if (std::ranges::find(sources_, parameter, &Source::parameter) == sources_.end()) {
    sources_.push_back({buffer.element, parameter, result.facts->first_alike});
  }
  return parameter + "_element";
}

std::string ExpressionWriter::read_element(const Operand& result, bool may_be_skipped) {
  const Term& term = expr_.terms[result.term];
  const TermId first_read = first_reads_.try_emplace(term.name, result.facts->first_alike).first->second;
  const Shape& shape = typed_.names[term.name].fixed_shape;
  std::string offset;
  std::uint32_t axis = 0;
  for (const dsl::Subscript& subscript : expr_.subscripts_of(term)) {
    const Operand value = write(subscript.lo, may_be_skipped);
    require_real(value, "an index");
    const std::string index = operators_.integer(value, subscript.lo);
    const std::string extent = kernel_.parameter({Input::Kind::extent, first_read, axis}, "i64");
    const bool is_in_range =
        !shape.empty() && value.facts->is_literal_from(0) && !value.facts->is_literal_from(shape[axis]);
    if (!is_in_range) {
      operators_.fail_if(fmt::format("u64({}) >= u64({})", index, extent), Fault::index_out_of_range,
                         result.term, index);
    }
    ++axis;
    offset = offset.empty() ? index : fmt::format("({}) * {} + {}", offset, extent, index);
  }
  const std::string pointer = fmt::format("const {}*", device_type(typed_.names[term.name].element));
  return fmt::format("{}[{}]", kernel_.parameter({Input::Kind::buffer, result.facts->first_alike}, pointer),
                     offset);
}

}  // namespace hotgraph::codegen
