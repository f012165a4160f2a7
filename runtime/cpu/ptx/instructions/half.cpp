#include "runtime/cpu/ptx/instructions/float_rules.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"

namespace hotgraph::ptx {
namespace {

bool is_f16(Type type) { return type == Type::f16 || type == Type::f16x2; }

/// Emits `Function`, which takes three doubles, for each half. It ignores those beyond `sources`.
template <class Function>
void finish(Decoder& d, std::size_t sources, Function /*function*/) {
  d.modes().flush = (is_f16(d.type()) || d.is("ex2")) && d.take("ftz");
  const Handler handler = lane_by_lane([](u32 a, u32 b, u32 c, Modes modes) {
    u32 result = 0;
    for (u32 shift = 0; shift < (is_pair(modes.type) ? 32 : 16); shift += 16) {
      const auto half = [&](u32 word) {
        return decode_half(static_cast<u16>(word >> shift), modes.type, modes.flush);
      };
      result |= encode_small(Function{}(half(a), half(b), half(c)), modes) << shift;
    }
    return result;
  });
  std::vector<Slot> operands = d.sources(sources);
  operands.resize(3, d.constant(Type::b32, 0));
  d.assign(d.type(), handler, operands);
}

void decode_arithmetic(Decoder& d) {
  d.take("rn");
  d.modes().saturate = is_f16(d.type()) && d.take("sat");
  if (d.is("add")) return finish(d, 2, [](double a, double b, double) { return sum_for_rounding(a, b); });
  if (d.is("sub")) return finish(d, 2, [](double a, double b, double) { return sum_for_rounding(a, -b); });
  if (d.is("mul")) return finish(d, 2, [](double a, double b, double) { return a * b; });
  d.modes().relu = d.take("relu");
  finish(d, 3, [](double a, double b, double c) { return sum_for_rounding(a * b, c); });
}

void decode_half_abs(Decoder& d) {
  finish(d, 1, [](double a, double, double) { return std::abs(a); });
}

void decode_half_neg(Decoder& d) {
  finish(d, 1, [](double a, double, double) { return -a; });
}

template <bool Greatest>
void decode_half_extreme(Decoder& d) {
  if (!d.take("NaN")) return finish(d, 2, [](double a, double b, double) { return extreme<Greatest>(a, b); });
  finish(d, 2,
         [](double a, double b, double) { return std::isunordered(a, b) ? a + b : extreme<Greatest>(a, b); });
}

void decode_half_approximation(Decoder& d) {
  d.take_one({"approx"});
  if (d.is("ex2")) return finish(d, 1, [](double a, double, double) { return std::exp2(a); });
  finish(d, 1, [](double a, double, double) { return std::tanh(a); });
}

constexpr auto half_table = std::to_array<Opcode>({
    {"add", half_types, decode_arithmetic},
    {"sub", half_types, decode_arithmetic},
    {"mul", half_types, decode_arithmetic},
    {"fma", half_types, decode_arithmetic},
    {"abs", half_types, decode_half_abs},
    {"neg", half_types, decode_half_neg},
    {"min", half_types, decode_half_extreme<false>},
    {"max", half_types, decode_half_extreme<true>},
    {"ex2", half_types, decode_half_approximation},
    {"tanh", half_types, decode_half_approximation},
});

}  // namespace

std::span<const Opcode> half_opcodes() { return half_table; }

}  // namespace hotgraph::ptx
