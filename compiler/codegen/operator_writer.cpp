#include "compiler/codegen/operator_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "runtime/support/diagnostics.hpp"

namespace hotgraph::codegen {
namespace {

using dsl::Operator;
using dsl::TermId;

bool may_overflow(const TermFacts& facts) {
  return facts.domain == Domain::integer && facts.bits == TermFacts::any_size;
}

/// A term of another domain, in the same precision.
TermFacts in_domain(TermFacts facts, Domain domain) {
  facts.domain = domain;
  return facts;
}

/// A literal exponent that is worth multiplying out, or 0.
int small_exponent(const TermFacts& facts) {
  const auto exponent = facts.literal ? facts.literal->to_int() : std::nullopt;
  return exponent && *exponent >= 1 && *exponent <= 4 ? static_cast<int>(*exponent) : 0;
}

}  // namespace

std::string OperatorWriter::apply(const dsl::Term& term, const Operand& result,
                                  std::span<const Operand> operands) {
  using enum Operator;
  const Operator op = term.op;
  const Operand& first = operands.front();
  const bool on_complex = first.facts->domain == Domain::complex;
  // clang-format off
  switch (op) {
    case negate: return arithmetic("negate", result, operands);
    case abs: return on_complex ? fmt::format("absolute({})", first.code) : arithmetic("absolute", result, operands);
    case conj: return on_complex ? call("conjugate", result, operands) : first.code;
    case real: return on_complex ? first.code + ".re" : first.code;
    case imag: return on_complex ? first.code + ".im" : "0";
    case angle: return on_complex ? fmt::format("atan2({0}.im, {0}.re)", first.code)
                                  : fmt::format("atan2({}(0), {})", type_of(*result.facts), convert(first, result));
    case complex: {
      const TermFacts part = in_domain(*result.facts, Domain::real);
      return fmt::format("{{{}}}", arguments({result.term, &part}, operands));
    }
    case cast: return fmt::format("convert<{}>(convert<{}>({}))", type_of(*result.facts), device_type(term.type), first.code);
    case logical_not: return fmt::format("!{}", truth(first, result.term));
    case add: return arithmetic("add", result, operands);
    case subtract: return arithmetic("subtract", result, operands);
    case multiply: return scaling("multiply", result, operands);
    case divide: case floor_divide: case modulo: case ceil_div: return quotient(op, result, operands);
    case Operator::power: return this->power(result, operands);
    case shift_left: case shift_right: return shift(op, result, operands);
    case bit_and: return bitwise("&", result, operands);
    case bit_or: return bitwise("|", result, operands);
    case bit_xor: return bitwise("^", result, operands);
    case less: return compare("<", result, operands);
    case less_equal: return compare("<=", result, operands);
    case greater: return compare(">", result, operands);
    case greater_equal: return compare(">=", result, operands);
    case equal: return compare("==", result, operands);
    case not_equal: return compare("!=", result, operands);
    case min: return call("smaller", result, operands);
    case max: return call("larger", result, operands);
    case clamp: return call("clamped", result, operands);
    case sqrt: return call("square_root", result, operands);
    case rsqrt: return call("inverse_root", result, operands);
    case sigmoid: return call("sigmoid", result, operands);
    case exp: return call(on_complex ? "complex_exp" : "exp", result, operands);
    case log: return call("log", result, operands);
    case log2: return call("log2", result, operands);
    case log10: return call("log10", result, operands);
    case sin: return call("sin", result, operands);
    case cos: return call("cos", result, operands);
    case tan: return call("tan", result, operands);
    case atan: return call("atan", result, operands);
    case atan2: return call("atan2", result, operands);
    case tanh: return call("tanh", result, operands);
    case erf: return call("erf", result, operands);
    case floor: return rounding("floor", result, first);
    case ceil: return rounding("ceil", result, first);
    case round: return rounding("rint", result, first);
    default: internal_error("an operator has no device code");
  }
  // clang-format on
}

std::string OperatorWriter::convert(const Operand& value, const Operand& user) {
  if (user.facts->domain == Domain::integer) return integer(value, user.term);
  const std::string_view type = type_of(*user.facts);
  return type == type_of(*value.facts) ? value.code : fmt::format("convert<{}>({})", type, value.code);
}

std::string OperatorWriter::integer(const Operand& value, TermId user) {
  if (value.facts->domain == Domain::integer) return value.code;
  if (!value.facts->is_whole()) return whole_number(value.code, user);
  if (value.facts->bits == TermFacts::any_size) {
    fail_if(fmt::format("i64({}) < 0", value.code), Fault::overflow, user);
  }
  return fmt::format("i64({})", value.code);
}

std::string OperatorWriter::truth(const Operand& value, TermId user) {
  check_for_nan(value, user);
  return fmt::format("bool({})", value.code);
}

void OperatorWriter::check_for_nan(const Operand& value, TermId user) {
  if (!setting_.is_condition || value.facts->is_whole() || value.facts->literal) return;
  fail_if(fmt::format("is_nan({})", value.code), Fault::nan_in_condition, user);
}

void OperatorWriter::fail_if(std::string_view condition, Fault::Code code, TermId user,
                             std::string_view value) {
  line(fmt::format("if (__builtin_expect({}, 0)) return {};", condition, kernel_.note(code, user, value)));
}

std::string_view OperatorWriter::type_of(const TermFacts& facts) const {
  // clang-format off
  switch (facts.domain) {
    case Domain::boolean: return "bool";
    case Domain::integer: return "i64";
    case Domain::natural: return "u64";
    case Domain::real: return is_wide(facts) ? "f64" : "f32";
    default: return is_wide(facts) ? "c128" : "c64";
  }
  // clang-format on
}

std::string OperatorWriter::declare(std::string_view type, std::string_view value) {
  std::string name = fmt::format("t{}", variables_++);
  line(fmt::format("[[maybe_unused]] {} {} = {};", type, name, value));
  return name;
}

void OperatorWriter::line(std::string_view text) { lines_ += fmt::format("    {}\n", text); }

std::string OperatorWriter::whole_number(std::string_view real, TermId user) {
  fail_if(fmt::format("!is_integer({})", real), Fault::not_an_integer, user);
  return fmt::format("i64({})", real);
}

std::string OperatorWriter::arguments(const Operand& result, std::span<const Operand> operands) {
  std::string list;
  for (const Operand& operand : operands) list += (list.empty() ? "" : ", ") + convert(operand, result);
  return list;
}

std::string OperatorWriter::call(std::string_view function, const Operand& result,
                                 std::span<const Operand> operands) {
  return fmt::format("{}({})", function, arguments(result, operands));
}

std::string OperatorWriter::arithmetic(std::string_view function, const Operand& result,
                                       std::span<const Operand> operands) {
  const std::string list = arguments(result, operands);
  if (may_overflow(*result.facts)) {
    fail_if(fmt::format("{}_overflows({})", function, list), Fault::overflow, result.term);
  }
  return fmt::format("{}({})", function, list);
}

/// A real factor or divisor of a complex number stays real: that is faster, and keeps infinities.
std::string OperatorWriter::scaling(std::string_view function, const Operand& result,
                                    std::span<const Operand> operands) {
  if (result.facts->domain != Domain::complex) return arithmetic(function, result, operands);
  const TermFacts real = in_domain(*result.facts, Domain::real);
  const auto argument = [&](const Operand& operand) {
    return convert(operand, {result.term, operand.facts->domain == Domain::complex ? result.facts : &real});
  };
  return fmt::format("{}({}, {})", function, argument(operands[0]), argument(operands[1]));
}

std::string OperatorWriter::quotient(Operator op, const Operand& result, std::span<const Operand> operands) {
  const Operand& divisor = operands[1];
  const bool on_integers = operands[0].facts->is_whole() && divisor.facts->is_whole();
  const bool is_harmless = divisor.facts->is_literal_from(1);
  if (on_integers && !is_harmless)
    fail_if(fmt::format("!{}", divisor.code), Fault::division_by_zero, result.term);
  if (op == Operator::divide) return scaling("divide", result, operands);
  if (op == Operator::modulo) return call("modulo", result, operands);
  if (op == Operator::ceil_div && !on_integers) {
    const TermFacts real = in_domain(*result.facts, Domain::real);
    return whole_number(declare(type_of(real), call("ceil_div", {result.term, &real}, operands)),
                        result.term);
  }
  const std::string_view function = op == Operator::ceil_div ? "ceil_div" : "floor_divide";
  return is_harmless ? call(function, result, operands) : arithmetic(function, result, operands);
}

std::string OperatorWriter::power(const Operand& result, std::span<const Operand> operands) {
  const std::string base = convert(operands[0], result);
  const int factors = small_exponent(*operands[1].facts);
  if (factors > 0 && !may_overflow(*result.facts)) {
    std::string product = base;
    for (int k = 1; k < factors; ++k) product = fmt::format("multiply({}, {})", product, base);
    return product;
  }
  const std::string exponent = convert(operands[1], result);
  if (!result.facts->is_whole()) return fmt::format("pow({}, {})", base, exponent);
  if (!operands[1].facts->literal) {
    fail_if(fmt::format("{} < 0 && absolute({}) != 1", exponent, base), Fault::not_an_integer, result.term);
  }
  std::string product = declare("i64");
  fail_if(fmt::format("power_overflows({}, {}, {})", base, exponent, product), Fault::overflow, result.term);
  return product;
}

std::string OperatorWriter::shift(Operator op, const Operand& result, std::span<const Operand> operands) {
  const TermFacts any_integer{.domain = Domain::integer};
  const Operand value{result.term, result.facts, convert(operands[0], result)};
  const Operand count{result.term, &any_integer, integer(operands[1], result.term)};
  if (!operands[1].facts->is_literal_from(0)) {
    fail_if(fmt::format("{} < 0", count.code), Fault::negative_shift, result.term, count.code);
  }
  if (op == Operator::shift_right) return fmt::format("shift_right({}, {})", value.code, count.code);
  return arithmetic("shift_left", result, std::array{value, count});
}

std::string OperatorWriter::bitwise(std::string_view symbol, const Operand& result,
                                    std::span<const Operand> operands) {
  const auto bits = [&](const Operand& operand) {
    const bool keeps_bits = result.facts->domain != Domain::integer;
    return fmt::format("{}({})", type_of(*result.facts),
                       keeps_bits ? operand.code : integer(operand, result.term));
  };
  const std::string left = bits(operands[0]);
  return fmt::format("{} {} {}", left, symbol, bits(operands[1]));
}

std::string OperatorWriter::compare(std::string_view symbol, const Operand& result,
                                    std::span<const Operand> operands) {
  for (const Operand& operand : operands) check_for_nan(operand, result.term);
  const bool is_rising = operands[0].facts->domain <= operands[1].facts->domain;
  const Operand& narrow = operands[is_rising ? 0 : 1];
  const Operand& wide = operands[is_rising ? 1 : 0];

  TermFacts common = *wide.facts;
  if (!narrow.facts->is_whole()) common.precision = result.facts->precision;
  const int digits =
      is_wide(common) ? std::numeric_limits<double>::digits : std::numeric_limits<float>::digits;
  const bool loses_sign = common.domain == Domain::natural && narrow.facts->domain == Domain::integer;
  const bool loses_digits = !common.is_whole() && narrow.facts->is_whole() && narrow.facts->bits > digits;
  if (!loses_sign && !loses_digits) {
    const Operand both{result.term, &common};
    return fmt::format("{} {} {}", convert(operands[0], both), symbol, convert(operands[1], both));
  }
  const std::string order = fmt::format("order({}, {})", narrow.code, wide.code);
  return is_rising ? fmt::format("{} {} 0", order, symbol) : fmt::format("0 {} {}", symbol, order);
}

std::string OperatorWriter::rounding(std::string_view function, const Operand& result, const Operand& value) {
  if (value.facts->is_whole()) return integer(value, result.term);
  return whole_number(declare(type_of(*value.facts), fmt::format("{}({})", function, value.code)),
                      result.term);
}

}  // namespace hotgraph::codegen
