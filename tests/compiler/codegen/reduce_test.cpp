#include <random>

#include "tests/compiler/codegen/device_fixture.hpp"

namespace hotgraph::codegen {
namespace {

using Operation = codegen::Reduction;
using enum codegen::Reduction;
using U64 = std::uint64_t;
using U8 = std::uint8_t;

struct ReduceCase {
  Operation operation;
  std::string text;
  Array x;
  Array wanted;
  Fault::Code fault{};
};

Launch launch_for(ElementType target, Int count) { return {reduce_launch(count), count, zeros(target, 1)}; }

/// `count` times `most`, but for one `odd` at `place`.
template <class T>
Array all_but_one(std::size_t count, T most, std::size_t place, T odd) {
  std::vector<T> elements(count, most);
  elements.at(place) = odd;
  return array(elements);
}

class ReduceTest : public DeviceTest {
 protected:
  void expect_all(const std::vector<ReduceCase>& cases) {
    const auto formula = [](const ReduceCase& one) { return Formula{one.text, {{"x", one.x}}}; };
    std::vector<GeneratedKernel> kernels;
    kernels.reserve(cases.size());
    for (const ReduceCase& one : cases)
      kernels.push_back(generate_reduce(one.wanted.type, one.operation, formula(one).typed()));
    load(kernels);
    for (std::size_t k = 0; k < cases.size(); ++k) {
      const ReduceCase& one = cases[k];
      SCOPED_TRACE(testing::Message() << "case " << k << ", " << one.text);
      Launch launch = launch_for(one.wanted.type, one.x.shape[0]);
      launch.target.bytes[0] = std::byte{0x55};
      EXPECT_EQ(spell(run(kernels[k], formula(one), launch)), spell(one.wanted));
      EXPECT_EQ(take_fault().code, one.fault);
    }
  }
};
HOTGRAPH_ON_EVERY_BACKEND(ReduceTest);

TEST_P(ReduceTest, EveryElementCountsOnceAtEverySize) {
  std::vector<ReduceCase> cases;
  for (const Int count : {1, 7, 8, 9, 255, 257, 2048, 2049, 4096, 4097, 70'001}) {
    const Array ones = array(std::vector<std::uint8_t>(count, 1));
    const Int total = count * (count + 1) / 2;
    cases.push_back({sum, "x + i", ones, array<Int>({total})});
    cases.push_back({sum, "(x + i) / 2", ones, array<double>({static_cast<double>(total) / 2})});
    cases.push_back({min, "x - i", ones, array<Int>({2 - count})});
    cases.push_back({max, "i", ones, array<float>({static_cast<float>(count - 1)})});
  }
  expect_all(cases);
}

TEST_P(ReduceTest, AnExpressionTooLongToUnrollGivesTheSameTotal) {
  std::string text = "x";
  for (int k = 1; k < 100; ++k) text += " + x";
  expect_all({{sum, text, array(std::vector<float>(21, 1)), array<float>({2100})}});
}

TEST_P(ReduceTest, AnEmptyReductionWritesItsIdentity) {
  const Array ints = zeros(ElementType::i32, 0);
  const Array floats = zeros(ElementType::f32, 0);
  expect_all({
      {sum, "x", floats, array<float>({0})},
      {sum, "x", ints, array<Int>({0})},
      {min, "x", ints, array<float>({inf})},
      {max, "x", floats, array<Half>({to_half(-inf)})},
      {min, "x", ints, array<U64>({highest_u64})},
      {max, "x", zeros(ElementType::u64, 0), array<std::int8_t>({-128})},
  });
}

TEST_P(ReduceTest, MinAndMaxPropagateANanFromAnywhere) {
  std::vector<ReduceCase> cases;
  for (const std::size_t place : {0, 5, 300, 4500, 9000}) {
    cases.push_back({min, "x", all_but_one(9001, 1.0F, place, nan), array<float>({nan})});
    cases.push_back({max, "x", all_but_one<double>(9001, inf, place, nan), array<double>({nan})});
    cases.push_back({min, "x", all_but_one(9001, 1.0F, place, -2.0F), array<float>({-2})});
    cases.push_back({max, "x", all_but_one<U64>(9001, 3, place, highest_u64), array<U64>({highest_u64})});
  }
  expect_all(cases);
}

TEST_P(ReduceTest, IntegerSumsAreExactOrFault) {
  std::vector<Int> cancelling(9000, highest_int);
  cancelling.insert(cancelling.end(), 9000, lowest_int);
  expect_all({
      {sum, "x", array(cancelling), array<Int>({-9000})},
      {sum, "x", array<Int>({highest_int, 1}), array<Int>({0}), Fault::total_out_of_range},
      {sum, "x", all_but_one<Int>(9000, 0, 8000, lowest_int), array<Int>({lowest_int})},
      {sum, "x", all_but_one<Int>(9000, -1, 8000, lowest_int), array<Int>({0}), Fault::total_out_of_range},
      {sum, "x", array<U64>({highest_u64 - 1, 1}), array<U64>({highest_u64})},
      {sum, "x", array<U64>({highest_u64, 1}), array<U64>({0}), Fault::total_out_of_range},
      {sum, "x * x", array(std::vector<std::int32_t>(8, -2147483647 - 1)), array<Int>({0}),
       Fault::total_out_of_range},
      {sum, "x > 1", array<float>({1, 2, 3}), array<std::int32_t>({2})},
      {sum, "x", array<Int>({highest_int, 1}), array<U64>({U64{1} << 63})},
      {sum, "x", array<Int>({highest_int, 1}), array<float>({0}), Fault::overflow},
      {sum, "6 // x", all_but_one<Int>(9000, 6, 10, 0), array<Int>({8999}), Fault::division_by_zero},
  });
}

TEST_P(ReduceTest, ATotalThatDoesNotFitAnIntegerTargetIsAFault) {
  using I8 = std::int8_t;
  constexpr Fault::Code too_large = Fault::total_out_of_range;
  expect_all({
      {sum, "x", array<U8>({200, 55}), array<U8>({255})},
      {sum, "x", array<U8>({200, 56}), array<U8>({0}), too_large},
      {sum, "x", array<I8>({-100, -28}), array<I8>({-128})},
      {sum, "x", array<I8>({-100, -29}), array<I8>({0}), too_large},
      {sum, "x", array<I8>({1, -2}), array<U64>({0}), too_large},
      {max, "x", array<Int>({-1000, 127}), array<I8>({127})},
      {max, "x", array<Int>({1, 128}), array<I8>({0}), too_large},
      {max, "x", array<U64>({1, highest_u64}), array<Int>({0}), too_large},
      {min, "x", array<Int>({1, -1}), array<U64>({0}), too_large},
      {sum, "x", array<float>({255, 0.5}), array<U8>({255})},
      {sum, "x", array<float>({255, 1}), array<U8>({0}), too_large},
      {min, "x", array<float>({-128.5, 0}), array<I8>({-128})},
      {min, "x", array<float>({-0x1p63F, 0}), array<Int>({lowest_int})},
      {max, "x", array<double>({0x1p63, 0}), array<Int>({0}), too_large},
      {max, "x", array<float>({nan, 0}), array<Int>({0}), too_large},
  });
}

TEST_P(ReduceTest, SumsOfFloatsDoNotDrift) {
  // A running sum of f32 would stay at 2^24, and one of f16 at 2048.
  constexpr std::size_t count = 1 << 16;
  std::vector<float> big_first(count, 1);
  std::fill_n(big_first.begin(), 8, 1 << 21);
  expect_all({
      {sum, "x", array(big_first), array<float>({(1 << 24) + count - 8})},
      {sum, "x", array(std::vector<Half>(8192, to_half(1))), array<Half>({to_half(8192)})},
      {sum, "x", all_but_one(9000, 1.0F, 17, inf), array<float>({inf})},
      {sum, "x * conj(x) + x", array(std::vector<std::complex<float>>(9000, {1, 2})),
       array<std::complex<float>>({{54'000, 18'000}})},
  });
}

TEST_P(ReduceTest, TheBitsDependOnlyOnTheData) {
  constexpr Int count = 30'011;
  std::mt19937 random{1};
  std::vector<float> narrow(count);
  for (float& value : narrow)
    value = std::ldexp(static_cast<float>(random()) - 0x1p31F, static_cast<int>(random() % 40));
  const Formula of_floats{"x / 3", {{"x", array(narrow)}}};
  const Formula of_doubles{"x / 3", {{"x", array(std::vector<double>(narrow.begin(), narrow.end()))}}};
  const Formula of_gathered{"x[i] / 3", {{"x", array(narrow)}}};
  const std::vector<GeneratedKernel> kernels{generate_reduce(ElementType::f64, sum, of_floats.typed()),
                                             generate_reduce(ElementType::f64, sum, of_doubles.typed()),
                                             generate_reduce(ElementType::f64, sum, of_gathered.typed())};
  load(kernels);
  Launch launch = launch_for(ElementType::f64, count);

  const Array first = run(kernels[0], of_floats, launch);

  long double exact = 0;
  for (const double value : narrow) exact += value / 3;
  EXPECT_NEAR(element<double>(first) / static_cast<double>(exact), 1, 1e-13);
  EXPECT_EQ(spell(run(kernels[1], of_doubles, launch)), spell(first));
  EXPECT_EQ(spell(run(kernels[2], of_gathered, launch)), spell(first));
  launch.skewed = {"x"};
  EXPECT_EQ(spell(run(kernels[0], of_floats, launch)), spell(first));
}

TEST_P(ReduceTest, TheTargetMayBeAnElementThatEveryThreadReads) {
  constexpr Int count = 20'000;
  const Formula formula{"x * x[0]", {{"x", array(std::vector<Int>(count, 3))}}};
  const GeneratedKernel kernel = generate_reduce(ElementType::i64, sum, formula.typed());
  load({kernel});
  Launch launch = launch_for(ElementType::i64, count);
  launch.target_is = "x";

  EXPECT_EQ(element<Int>(run(kernel, formula, launch)), 9 * count);
}

TEST_P(ReduceTest, TheLargestGridFitsItsScratch) {
  const Formula formula{"i", {}};
  const GeneratedKernel kernel = generate_reduce(ElementType::i64, sum, formula.typed());
  load({kernel});
  constexpr Int count = 600'000;
  Launch launch = launch_for(ElementType::i64, count);
  launch.shape = {reduce_launch(highest_int).blocks, 32};

  EXPECT_EQ(element<Int>(run(kernel, formula, launch)), count * (count - 1) / 2);
}

}  // namespace
}  // namespace hotgraph::codegen
