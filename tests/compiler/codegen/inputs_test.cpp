#include <gmock/gmock.h>

#include <functional>

#include "hotgraph/error.hpp"
#include "tests/compiler/codegen/device_fixture.hpp"

namespace hotgraph::codegen {
namespace {

using testing::ElementsAreArray;
using testing::HasSubstr;
using testing::ThrowsMessage;
using enum ElementType;

Formula formula(std::string text) {
  return {std::move(text),
          {{"n", Value{3}},
           {"a", Value{0.5}},
           {"flag", Value{true}},
           {"x", zeros(f32, 4)},
           {"y", zeros(f32, 4)},
           {"px", zeros(u8, 4)},
           {"z", zeros(c64, 4)},
           {"m", array<float>({1, 2, 3, 4}, {2, 2})}}};
}

/// The inputs that stand for terms, and `fault` if the kernel can have one.
std::vector<std::string> describe_inputs(const GeneratedKernel& kernel, const Formula& source) {
  using Kind = Input::Kind;
  const std::map<Kind, std::string> kinds{{Kind::integer, "int "},
                                          {Kind::floating, "float "},
                                          {Kind::elements, "each "},
                                          {Kind::buffer, "one "},
                                          {Kind::extent, "extent "}};
  std::vector<std::string> found;
  for (const Input& input : kernel.inputs) {
    if (input.kind == Kind::fault) found.emplace_back("fault");
    if (input.term != dsl::no_term)
      found.push_back(kinds.at(input.kind) + std::string{source.expr().text_of(input.term)});
  }
  return found;
}

using InputCases = std::vector<std::pair<std::string, std::vector<std::string>>>;

void expect_map_inputs(const InputCases& cases) {
  for (const auto& [text, wanted] : cases) {
    const Formula source = formula(text);
    EXPECT_THAT(describe_inputs(generate_map(f32, source.typed()), source), ElementsAreArray(wanted)) << text;
  }
}

TEST(CodegenInputs, TheLargestUniformTermsAreHoistedOnce) {
  expect_map_inputs({
      {"a * x + y", {"float a", "each x", "each y"}},
      {"x * x + 2 - -1.5", {"each x"}},
      {"sqrt(a * n) * x + x.size // n", {"float sqrt(a * n)", "each x", "int x.size // n"}},
      {"(a + 1) * x + (a+1) * y + (a + 1.0)", {"float a + 1", "each x", "each y", "float a + 1.0"}},
      {"select(flag, x, m.shape[1])", {"int flag", "each x", "int m.shape[1]"}},
      {"n ** 2 * x + n ** -1", {"int n ** 2", "each x", "float n ** -1"}},
  });
}

TEST(CodegenInputs, WhatCanFailOnTheHostStaysUnderItsGuard) {
  expect_map_inputs({
      {"select(n != 0, x + 7 // n, 0)", {"int n != 0", "each x", "int n", "fault"}},
      {"x > 0 and n * n", {"each x", "int n", "fault"}},
      {"x or floor(a * 2)", {"each x", "float a * 2", "fault"}},
      {"x or n // 2", {"each x", "int n // 2"}},
      {"7 // n or x", {"int 7 // n", "each x"}},
      {"select(n != 0, 7 // n, 0) + x", {"int select(n != 0, 7 // n, 0)", "each x"}},
  });
}

TEST(CodegenInputs, OnlyAnIndexForEveryAxisPicksAnElement) {
  expect_map_inputs({
      {"x[0:n] + x[1:n + 1] + m[1] + m[0, :]",
       {"each x[0:n]", "each x[1:n + 1]", "each m[1]", "each m[0, :]"}},
      {"x[i - 1] + x[i + 1]", {"extent x[i - 1]", "one x[i - 1]", "one x[i + 1]", "fault"}},
      {"m[n, px]", {"int n", "extent m[n, px]", "each px", "extent m[n, px]", "one m[n, px]", "fault"}},
  });
}

TEST(CodegenInputs, IntegersThatCannotOverflowAreNotChecked) {
  expect_map_inputs({
      {"px * px * 2 - i + i % 7 + px ** 3 + (px << 8)", {"each px"}},
      {"i * i", {"fault"}},
  });
}

TEST(CodegenInputs, AConditionComparesFloatsOnTheDeviceWhereANanIsNoticed) {
  const Formula source = formula("n > 1 and sqrt(a) > 1");
  EXPECT_THAT(describe_inputs(generate_branch(source.typed()), source),
              ElementsAreArray({"int n > 1", "float sqrt(a)", "fault"}));
}

TEST(CodegenInputs, KernelsAreSharedWhateverTheNamesAndTheValuesOfParams) {
  const GeneratedKernel first = generate_map(f32, formula("a * x + y").typed());
  const GeneratedKernel renamed = generate_map(
      f32, Formula{"gain*p+q", {{"gain", Value{7.0}}, {"p", zeros(f32, 9)}, {"q", zeros(f32, 9)}}}.typed());
  EXPECT_EQ(first.source, renamed.source);
  EXPECT_EQ(first.name, renamed.name);
  EXPECT_NE(first.name, generate_map(f32, formula("a * x - y").typed()).name);
}

TEST(CodegenInputs, ScalarTypesHoldForEveryValue) {
  for (const auto& [text, type] : std::vector<std::pair<std::string, std::string>>{{"n // 2", "int"},
                                                                                   {"n / 1", "float"},
                                                                                   {"n ** n", "int"},
                                                                                   {"n ** -2", "float"},
                                                                                   {"n > a", "bool"},
                                                                                   {"flag & flag", "bool"},
                                                                                   {"flag + flag", "int"},
                                                                                   {"flag and n", "int"},
                                                                                   {"min(n, a)", "float"},
                                                                                   {"round(a)", "int"},
                                                                                   {"ceil_div(a, 2)", "int"},
                                                                                   {"a // 1", "float"},
                                                                                   {"a << 1", "int"},
                                                                                   {"select(a, n, 1)", "int"},
                                                                                   {"m.shape[0]", "int"},
                                                                                   {"-flag", "int"}}) {
    const Formula source = formula(text);
    EXPECT_EQ(to_string(scalar_type(source.typed(), source.expr().root())), type) << text;
  }
}

TEST(CodegenInputs, WhatTheTypesRuleOutIsAnErrorAtTheTerm) {
  using Generate = std::function<GeneratedKernel(const TypedExpr&)>;
  const Generate real = [](const TypedExpr& value) { return generate_map(f32, value); };
  const Generate complex = [](const TypedExpr& value) { return generate_map(c64, value); };
  const Generate largest = [](const TypedExpr& value) {
    return generate_reduce(c64, codegen::Reduction::max, value);
  };
  std::string crowded = "x";
  for (int k = 0; k < 600; ++k) crowded += " + x[" + std::to_string(k) + "]";

  const std::vector<std::tuple<Generate, std::string, std::string>> cases{
      {real, "z * 2", "'z * 2' is complex, which a target of type f32 cannot take"},
      {complex, "1 + sqrt(z)", "'z' is complex, which 'sqrt(z)' cannot take"},
      {complex, "z == z", "'z' is complex, which 'z == z' cannot take"},
      {complex, "z ** 2", "'z' is complex, which 'z ** 2' cannot take"},
      {complex, "select(x, 1, z)", "'z' is complex, which 'select(x, 1, z)' cannot take"},
      {complex, "x[z]", "'z' is complex, which an index cannot take"},
      {largest, "z", "'z' is complex, which max cannot take"},
      {generate_branch, "z[0]", "'z[0]' is complex, which a condition cannot take"},
      {generate_choice, "z[0]", "'z[0]' is complex, which a switch cannot take"},
      {real, "x[0, 1]", "'x[0, 1]' has more indices than its buffer has axes, which is 1"},
      {real, "m[i]", "'i' depends on an element or on 'i', so it cannot pick a slice or a row"},
      {real, "x[0:px[0]]", "'px[0]' depends on an element"},
      {real, "m.shape[i]", "'m.shape[i]' has an axis that depends on an element"},
      {real, "n[0]", "'n[0]' has a subscript, but only a buffer takes one"},
      {real, crowded, "uses more buffers and params than the limit of 500"},
      {generate_branch, "x > 0", "write `x[0]`"},
      {generate_branch, "m[1] > 0", "write `m[0, 0]`"},
      {generate_branch, "x[i] > 0", "'i' means nothing in a condition"},
  };
  for (const auto& wrong : cases) {
    EXPECT_THAT([&] { std::get<0>(wrong)(formula(std::get<1>(wrong)).typed()); },
                ThrowsMessage<PipelineError>(HasSubstr(std::get<2>(wrong))));
  }
}

TEST(CodegenInputs, LaunchesAreSmallForSmallCountsAndBoundedForHugeOnes) {
  const auto pair = [](LaunchShape shape) { return std::pair<int, int>(shape.blocks, shape.threads); };
  EXPECT_EQ(pair(map_launch(f32, 1)), std::pair(1, 32));
  EXPECT_EQ(pair(map_launch(u8, 4097)), std::pair(2, 256));
  EXPECT_EQ(pair(map_launch(c128, highest_int)), std::pair(1 << 20, 256));
  EXPECT_EQ(map_launch(f32, 0).blocks, 0);
  EXPECT_EQ(pair(reduce_launch(0)), std::pair(1, 32));
  EXPECT_EQ(pair(reduce_launch(2048)), std::pair(1, 512));
  EXPECT_EQ(pair(reduce_launch(4096)), std::pair(32, 32));
  EXPECT_EQ(pair(reduce_launch(highest_int)), std::pair(2048, 256));
}

}  // namespace
}  // namespace hotgraph::codegen
