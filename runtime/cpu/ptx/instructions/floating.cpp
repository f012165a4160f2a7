#include <functional>

#include "runtime/cpu/ptx/instructions/float_rules.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"

// `.approx` results are computed more exactly than a GPU does.

namespace hotgraph::ptx {
namespace {

bool take_for_f32(Decoder& d, std::string_view modifier) { return d.type() == Type::f32 && d.take(modifier); }

bool take_flush(Decoder& d) { return d.modes().flush |= take_for_f32(d, "ftz"); }

std::vector<Slot> flushed_sources(Decoder& d, std::size_t count) {
  take_flush(d);
  std::vector<Slot> sources = d.sources(count);
  for (Slot& source : sources) source = flushed(d, source, d.type());
  return sources;
}

void finish(Decoder& d, Handler handler, std::size_t sources) {
  assign_float(d, d.type(), handler, flushed_sources(d, sources));
}

/// `.ftz` also drops a result that only the wide spacing of denormals rounded up to the least normal number.
float flush_tiny(float result, double exact) {
  const bool tiny = std::abs(static_cast<float>(2 * exact)) < 2 * std::numeric_limits<float>::min();
  return canonical(tiny ? std::copysign(0.0F, result) : result);
}

template <class Operator>
Handler arithmetic_of(Decoder& d) {
  if (take_flush(d)) {
    return vectorised(
        [](float a, float b) { return flush_tiny(Operator{}(a, b), Operator{}(double{a}, double{b})); });
  }
  return for_float(d.type(), []<class T>(T) {
    return vectorised([](T a, T b) { return canonical<T>(Operator{}(a, b)); });
  });
}

template <class Operator>
void decode_arithmetic(Decoder& d) {
  take_rounding(d);
  d.modes().saturate = take_for_f32(d, "sat");
  finish(d, arithmetic_of<Operator>(d), 2);
}

void require_rounding(Decoder& d) {
  if (!take_rounding(d)) throw PtxError{"it needs a rounding modifier"};
}

void decode_fma(Decoder& d) {
  require_rounding(d);
  d.modes().saturate = take_for_f32(d, "sat");
  if (take_flush(d)) {
    return finish(d, vectorised([](float a, float b, float c) {
                    return flush_tiny(std::fma(a, b, c), double{a} * b + c);
                  }),
                  3);
  }
  finish(d,
         for_float(d.type(),
                   []<class T>(T) {
                     return vectorised([](T a, T b, T c) { return canonical(std::fma(a, b, c)); });
                   }),
         3);
}

void decode_div(Decoder& d) {
  if (take_for_f32(d, "approx")) {
    // It multiplies by the reciprocal, which is zero for the largest divisors.
    return finish(d, vectorised([](float a, float b) {
                    return canonical(a / (std::abs(b) > 0x1p126F ? b * INFINITY : b));
                  }),
                  2);
  }
  if (!take_for_f32(d, "full")) require_rounding(d);
  finish(d, arithmetic_of<std::divides<>>(d), 2);
}

/// The first guess of an `f64` iteration reads and writes the upper 32 bits alone.
template <class Function>
void finish_coarsely(Decoder& d, Function /*function*/) {
  d.modes().flush = true;
  const Handler handler = lane_by_lane([](u64 a) {
    constexpr u64 upper = ~u64{0} << 32;
    const double result = Function{}(std::bit_cast<double>(a & upper));
    return (std::isnan(result) ? ~u64{0} >> 1 : std::bit_cast<u64>(result)) & upper;
  });
  finish(d, handler, 1);
}

void decode_rcp(Decoder& d) {
  if (!d.take("approx")) {
    require_rounding(d);
  } else if (d.type() == Type::f64) {
    d.take_one({"ftz"});
    return finish_coarsely(d, [](double a) { return 1 / a; });
  }
  const Slot one = d.constant(d.type(), Literal{.bits = 1}.as(d.type()));
  assign_float(d, d.type(), arithmetic_of<std::divides<>>(d), {one, flushed_sources(d, 1)[0]});
}

void decode_sqrt(Decoder& d) {
  if (!take_for_f32(d, "approx")) require_rounding(d);
  finish(
      d,
      for_float(d.type(), []<class T>(T) { return vectorised([](T a) { return canonical(std::sqrt(a)); }); }),
      1);
}

void decode_rsqrt(Decoder& d) {
  d.take_one({"approx"});
  if (d.type() == Type::f64 && d.take("ftz"))
    return finish_coarsely(d, [](double a) { return 1 / std::sqrt(a); });
  const Handler handler = for_float(d.type(), []<class T>(T) {
    return lane_by_lane([](T a) { return canonical(static_cast<T>(1 / std::sqrt(double{a}))); });
  });
  finish(d, handler, 1);
}

void decode_approximation(Decoder& d) {
  d.take_one({"approx"});
  Handler handler = lane_by_lane([](float a) { return canonical(std::tanh(a)); });
  if (d.is("sin")) handler = lane_by_lane([](float a) { return canonical(std::sin(a)); });
  if (d.is("cos")) handler = lane_by_lane([](float a) { return canonical(std::cos(a)); });
  if (d.is("lg2")) handler = lane_by_lane([](float a) { return canonical(std::log2(a)); });
  if (d.is("ex2")) handler = lane_by_lane([](float a) { return canonical(std::exp2(a)); });
  finish(d, handler, 1);
}

void decode_abs(Decoder& d) {
  finish(
      d,
      for_float(d.type(), []<class T>(T) { return vectorised([](T a) { return canonical(std::abs(a)); }); }),
      1);
}

void decode_neg(Decoder& d) {
  finish(d, for_float(d.type(), []<class T>(T) { return vectorised([](T a) { return canonical(-a); }); }), 1);
}

template <bool Greatest>
void decode_extreme(Decoder& d) {
  if (take_for_f32(d, "NaN")) {
    return finish(d, lane_by_lane([](float a, float b) {
                    return canonical(std::isunordered(a, b) ? NAN : extreme<Greatest>(a, b));
                  }),
                  2);
  }
  finish(d,
         for_float(d.type(),
                   []<class T>(T) {
                     return vectorised([](T a, T b) { return canonical(extreme<Greatest>(a, b)); });
                   }),
         2);
}

void decode_copysign(Decoder& d) {
  d.assign(d.type(),
           for_float(d.type(),
                     []<class T>(T) {
                       return vectorised([](T sign, T size) { return std::copysign(size, sign); });
                     }),
           d.sources(2));
}

void decode_testp(Decoder& d) {
  d.modes().variant =
      static_cast<u8>(d.take_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"}));
  const Handler handler = for_float(d.type(), []<class T>(T) {
    return lane_by_lane([](T a, Modes modes) {
      // PTX counts zero as normal.
      const bool subnormal = std::fpclassify(a) == FP_SUBNORMAL;
      return std::array{
          std::isfinite(a), std::isinf(a), !std::isnan(a), std::isnan(a), std::isfinite(a) && !subnormal,
          subnormal}[modes.variant];
    });
  });
  d.assign(Type::pred, handler, d.sources(1));
}

constexpr TypeSet single{Type::f32};

constexpr auto floating_table = std::to_array<Opcode>({
    {"add", float_types, decode_arithmetic<std::plus<>>},
    {"sub", float_types, decode_arithmetic<std::minus<>>},
    {"mul", float_types, decode_arithmetic<std::multiplies<>>},
    {"fma", float_types, decode_fma},
    {"mad", float_types, decode_fma},
    {"div", float_types, decode_div},
    {"rcp", float_types, decode_rcp},
    {"sqrt", float_types, decode_sqrt},
    {"rsqrt", float_types, decode_rsqrt},
    {"sin", single, decode_approximation},
    {"cos", single, decode_approximation},
    {"lg2", single, decode_approximation},
    {"ex2", single, decode_approximation},
    {"tanh", single, decode_approximation},
    {"abs", float_types, decode_abs},
    {"neg", float_types, decode_neg},
    {"min", float_types, decode_extreme<false>},
    {"max", float_types, decode_extreme<true>},
    {"copysign", float_types, decode_copysign},
    {"testp", float_types, decode_testp},
});

}  // namespace

std::span<const Opcode> float_opcodes() { return floating_table; }

}  // namespace hotgraph::ptx
