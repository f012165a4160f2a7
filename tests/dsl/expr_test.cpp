#include <numbers>

#include "dsl/expr/evaluate.hpp"
#include "dsl/expr/text_template.hpp"
#include "tests/dsl/reading.hpp"

namespace hotgraph::dsl {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Each expression beside the text of its value, which tells `1`, `1.0` and `true` apart.
using Table = std::initializer_list<std::pair<const char*, const char*>>;

std::string value_of(const std::string& text) { return to_string(evaluate_constant(parse_expr(text, {}))); }
std::string evaluation_error(const std::string& text) {
  return error_of([&] { value_of(text); });
}

void expect_values(Table table) {
  for (const auto& [text, value] : table) EXPECT_EQ(value_of(text), value) << text;
}

TEST(ExprTest, NumbersHaveManySpellings) {
  expect_values({{"010", "10"},
                 {"+10", "10"},
                 {"1_000", "1000"},
                 {"0x1F", "31"},
                 {"0xff_ff", "65535"},
                 {"0x1e+1", "31"},
                 {"0o17", "15"},
                 {"0b101", "5"},
                 {"1e6", "1000000.0"},
                 {"1E-2", "0.01"},
                 {".5", "0.5"},
                 {"5.", "5.0"},
                 {"0.5f", "0.5"},
                 {"1_0.2_5", "10.25"},
                 {"True", "true"},
                 {"FALSE", "false"},
                 {".inf", "inf"},
                 {"-.inf", "-inf"},
                 {".nan", "nan"},
                 {"inf", "inf"},
                 {"5e-324", "5e-324"},
                 {"9223372036854775807", "9223372036854775807"},
                 {"-9223372036854775808", "-9223372036854775808"}});
  EXPECT_EQ(evaluate_constant(parse_expr("pi", {})), Value{std::numbers::pi});
}

TEST(ExprTest, ACastRoundsAFloatAndSaturatesAnInt) {
  expect_values({{"i8(-7.9)", "-7"},
                 {"u8(300)", "255"},
                 {"u16(-1)", "0"},
                 {"i32(nan)", "0"},
                 {"i64(true)", "1"},
                 {"u64(inf)", "18446744073709551615"},
                 {"f64(3)", "3.0"},
                 {"f32(2**24 + 1)", "16777216.0"},
                 {"f16(2051)", "2052.0"},
                 {"f16(1e5)", "inf"},
                 {"bf16(2**60 + 2**52 + 1) == 2**60 + 2**53", "true"},
                 {"f8e4m3(-1e9)", "-448.0"},
                 {"f8e5m2(11)", "12.0"},
                 {"rsqrt(16)", "0.25"},
                 {"sigmoid(0)", "0.5"},
                 {"log10(1000)", "3.0"},
                 {"atan2(0, -1) == pi", "true"}});
  EXPECT_THAT(evaluation_error("float32(1)"), HasSubstr("write `f32(...)`"));
}

TEST(ExprTest, PrecedenceIsPythons) {
  expect_values({{"1 + 2 * 3", "7"},
                 {"10 - 3 - 2", "5"},
                 {"-2**2", "-4"},
                 {"2**3**2", "512"},
                 {"2**-1", "0.5"},
                 {"-2**-2", "-0.25"},
                 {"- -3", "3"},
                 {"1 << 2 + 1", "8"},
                 {"6 & 3 << 1", "6"},
                 {"1 | 2 ^ 3 & 1", "3"},
                 {"1 | 2 == 3", "true"},
                 {"not 1 == 2", "true"},
                 {"not 0 and 0", "0"},
                 {"not not 3", "true"},
                 {"1 or 0 and 0", "1"},
                 {"1 and not 0", "true"},
                 {"2 * 7 % 4", "2"},
                 {"-7 // 2", "-4"}});
}

TEST(ExprTest, ComparisonsChainAndAreExact) {
  expect_values({{"1 < 2 < 3", "true"},
                 {"3 > 2 > 1", "true"},
                 {"(3 > 2) > 1", "false"},
                 {"1 < 3 < 2", "false"},
                 {"1 <= 1 == 1 != 2 >= 2", "true"},
                 {"2**53 + 1 > 2.0**53", "true"},
                 {"2**53 + 1 == 2.0**53", "false"},
                 {"9223372036854775807 < 2.0**63", "true"},
                 {"nan == nan", "false"},
                 {"nan != nan", "true"},
                 {"1 <= nan", "false"},
                 {"true == 1.0", "true"}});
}

TEST(ExprTest, DivisionRoundsDown) {
  expect_values({{"7 / 2", "3.5"},
                 {"4 / 2", "2.0"},
                 {"7 // -2", "-4"},
                 {"-7 // -2", "3"},
                 {"-7 % 2", "1"},
                 {"7 % -2", "-1"},
                 {"-9223372036854775808 % -1", "0"},
                 {"-7.5 // 2", "-4.0"},
                 {"-7.5 % 2", "0.5"},
                 {"1 // 0.1", "9.0"},
                 {"6.0 % -3", "-0.0"},
                 {"-1 // inf", "-1.0"},
                 {"(2**53 + 1) / 3", "3002399751580331.0"},
                 {"ceil_div(7, 2)", "4"},
                 {"ceil_div(-7, 2)", "-3"},
                 {"ceil_div(8, 2)", "4"},
                 {"ceil_div(7.5, 2)", "4"},
                 {"ceil_div(9223372036854775807, 2)", "4611686018427387904"}});
}

TEST(ExprTest, FunctionsAndBitsGiveTheirOwnTypes) {
  expect_values({{"round(0.5)", "0"},
                 {"round(1.5)", "2"},
                 {"round(-2.5)", "-2"},
                 {"floor(-0.5)", "-1"},
                 {"ceil(0.1)", "1"},
                 {"floor(2**62 + 1)", "4611686018427387905"},
                 {"min(3, 1.5, 2)", "1.5"},
                 {"max(1, 2, 3)", "3"},
                 {"max(0, nan)", "nan"},
                 {"min(1, nan, 0)", "nan"},
                 {"clamp(1, nan, 2)", "nan"},
                 {"clamp(1, 0, nan)", "nan"},
                 {"abs(-3)", "3"},
                 {"abs(-3.0)", "3.0"},
                 {"clamp(5, 0, 3)", "3"},
                 {"clamp(-5, 0, 3)", "0"},
                 {"pow(2, 10)", "1024"},
                 {"(-2) ** 63", "-9223372036854775808"},
                 {"(-1) ** 9223372036854775807", "-1"},
                 {"sqrt(4)", "2.0"},
                 {"sqrt(-1)", "nan"},
                 {"log(0)", "-inf"},
                 {"log2(8)", "3.0"},
                 {"exp(0)", "1.0"},
                 {"sin(pi / 2)", "1.0"},
                 {"cos(pi)", "-1.0"},
                 {"tanh(inf)", "1.0"},
                 {"round(1e6 * erf(0.5))", "520500"},
                 {"round(1e6 * tan(1))", "1557408"},
                 {"4 * atan(1) == pi", "true"},
                 {"true + true", "2"},
                 {"-true", "-1"},
                 {"true & false", "false"},
                 {"true | 2", "3"},
                 {"4.0 >> 1", "2"},
                 {"-1 >> 100", "-1"},
                 {"0 << 100", "0"},
                 {"-1 << 63", "-9223372036854775808"}});
}

TEST(ExprTest, LogicGivesAnOperandAndSkipsTheRest) {
  expect_values({{"0 or 2.5", "2.5"},
                 {"3 and 4", "4"},
                 {"0 and 1 // 0", "0"},
                 {"3 or 1 // 0", "3"},
                 {"select(1, 2, 1 // 0)", "2"},
                 {"select(0, 1 // 0, 3)", "3"},
                 {"2 < 1 < 1 // 0", "false"}});
}

TEST(ExprTest, AnIntMayBeAnyU64AndLargerOnTheWay) {
  expect_values({{"18446744073709551615", "18446744073709551615"},
                 {"0x9E3779B97F4A7C15", "11400714819323198485"},
                 {"2**63", "9223372036854775808"},
                 {"2**64 - 1", "18446744073709551615"},
                 {"(1 << 64) - 1 == -1 & 0xFFFFFFFFFFFFFFFF", "true"},
                 {"0xFFFFFFFFFFFFFFFF >> 32", "4294967295"},
                 {"0xFFFFFFFFFFFFFFFF > 0xFFFFFFFFFFFFFFFE", "true"},
                 {"0xFFFFFFFFFFFFFFFF < 2.0**64", "true"},
                 {"max(-1, 2**63)", "9223372036854775808"},
                 {"3 * 0x9E3779B97F4A7C15 % 2**64", "15755400384260043839"},
                 {"-(2**64 - 1) // 2", "-9223372036854775808"},
                 {"2**64 / 4", "4.611686018427388e+18"}});
}

TEST(ExprTest, OverflowAndDivisionByZeroAreErrors) {
  const std::string lowest = "(-9223372036854775808)";
  for (const std::string& text : std::vector<std::string>{
           "18446744073709551615 + 1", lowest + " - 1", "2**32 * 2**32", "3**41", "1 << 64", "-(2**63 + 1)",
           "(1 << 127) >> 127", "2**127 // 2**126", "((-2)**127 // -1) % 2", "abs((-2)**127) % 2"}) {
    EXPECT_THAT(evaluation_error(text), HasSubstr("overflows")) << text;
  }
  for (const char* text : {"1 / 0", "1.0 / -0.0", "1 // 0", "1.5 % 0", "1 % false", "ceil_div(1, 0)"}) {
    EXPECT_THAT(evaluation_error(text), HasSubstr("divides by zero")) << text;
  }
  EXPECT_THAT(evaluation_error("-9223372036854775808 ** 1"), HasSubstr("does not fit"));
  EXPECT_THAT(evaluation_error("round(nan)"), HasSubstr("needs a 64-bit integer, but has nan"));
  EXPECT_THAT(evaluation_error("2 * n"), HasSubstr("'2 * n' is not a constant: it uses 'n'"));
}

TEST(ExprTest, NoExpressionCanExhaustTheStackOrTheClock) {
  EXPECT_EQ(value_of(repeated("(", 256) + "1" + repeated(")", 256)), "1");
  EXPECT_EQ(value_of("1" + repeated(" + 1", 999)), "1000");
  for (const char* opener : {"(", "-", "+", "not ", "2**", "abs(", "x[", "x.shape["}) {
    EXPECT_THAT(evaluation_error(repeated(opener, 257) + "1"), HasSubstr("limit of 256")) << opener;
  }
  EXPECT_THAT(evaluation_error("1" + repeated(" + 1", 100'000)), HasSubstr("limit of 1024"));
  // The middle of a chain is used twice, so each level would double the work.
  EXPECT_THAT(evaluation_error(repeated("0 < (", 60) + "1" + repeated(") < 2", 60)),
              HasSubstr("chained comparisons"));
}

class Matrix final : public Environment {
 public:
  Value scalar(std::uint32_t /*name*/) const override { return 1; }
  const Shape& shape(std::uint32_t /*name*/) const override { return shape_; }
  ElementType element_type(std::uint32_t /*name*/) const override { return ElementType::f64; }

 private:
  Shape shape_{3, 5};
};

TEST(ExprTest, BuffersTellTheirSizes) {
  const auto evaluated = [](const char* text) {
    const Expr expr = parse_expr(text, {});
    return evaluate(expr, expr.root(), Matrix{}).as_int();
  };
  EXPECT_EQ(evaluated("m.size"), 15);
  EXPECT_EQ(evaluated("m.bytes"), 120);
  EXPECT_EQ(evaluated("10 * m.shape[0] + m.shape[k]"), 35);
  EXPECT_EQ(evaluated("m.shape[-1]"), 5);
  EXPECT_THAT(error_of([&] { evaluated("m.shape[2]"); }), HasSubstr("the shape is [3, 5]"));
}

TEST(ExprTest, SubscriptsStaySideBySideAroundInnerOnes) {
  const Expr expr = parse_expr("m[(k + 1) * 2:, :at[k], k]", {});

  const auto subscripts = expr.subscripts_of(expr.terms[expr.root()]);

  EXPECT_THAT(expr.names, ElementsAre("m", "k", "at"));
  ASSERT_EQ(subscripts.size(), 3);
  EXPECT_EQ(expr.text_of(subscripts[0].lo), "(k + 1) * 2");
  EXPECT_EQ(subscripts[0].hi, no_term);
  EXPECT_EQ(subscripts[1].lo, no_term);
  EXPECT_EQ(expr.text_of(subscripts[1].hi), "at[k]");
  EXPECT_TRUE(subscripts[1].is_range);
  EXPECT_FALSE(subscripts[2].is_range);
}

std::string filled(const char* text) {
  std::string result;
  for (const TextTemplate::Part& part : parse_template(text, {}).parts) {
    result += part.text + (part.hole ? format_hole(part, evaluate_constant(*part.hole)) : "");
  }
  return result;
}

TEST(TextTemplateTest, HolesAreFormattedAsInPython) {
  EXPECT_EQ(filled("frame_{6 + 1:04d}.png"), "frame_0007.png");
  EXPECT_EQ(filled("{{{2}}} {2.0} {1 < 2}"), "{2} 2.0 true");
  EXPECT_EQ(filled("{255:x} {2:.2f} {8 / 2:d} {1.5:>5} {1234.5:.1e}"), "ff 2.00 4   1.5 1.2e+03");
  EXPECT_THAT(error_of([] { filled("{2.5:d}"); }), HasSubstr("the format 'd' does not suit the float 2.5"));
  EXPECT_THAT(error_of([] { filled("{1:999999999d}"); }), HasSubstr("unknown format"));
  EXPECT_THAT(error_of([] { filled("a}b"); }), HasSubstr("unmatched '}'"));
}

}  // namespace
}  // namespace hotgraph::dsl
