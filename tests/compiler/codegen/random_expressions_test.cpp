#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "dsl/text.hpp"
#include "hotgraph/error.hpp"
#include "tests/compiler/codegen/device_fixture.hpp"

namespace hotgraph::codegen {
namespace {

using Choices = std::vector<std::string>;

/// In a pattern `I`, `F` and `B` stand for an int, a float and a bool, and `N` for any of them.
struct Grammar {
  Choices leaves;
  Choices patterns;
};

// The grammar avoids what differs on the device by design: float division by zero, negative powers of ints,
// and further arithmetic on a value that may be an int or a float.
// clang-format off
const std::map<char, Grammar> grammars{
    {'I', {{"j", "j", "k", "k", "s", "u", "w", "i", "n", "0", "1", "-1", "2", "3", "-7", "64", "4294967296"},
           {"I + I", "I - I", "I * I", "I // I", "I % I", "-I", "abs(I)", "I ** (I % 5)", "I ** 2", "I ** 3",
            "2 ** (I % 70)", "I << I", "I >> I", "I << (I & 63)", "I >> 3", "I & I", "I | I", "I ^ I", "I & 255",
            "F | 0", "min(I, I)", "max(I, I, I)", "clamp(I, I, I)", "select(N, I, I)", "I and I", "I or I",
            "floor(F)", "ceil(F)", "round(F)", "round(I)", "ceil_div(I, I)", "ceil_div(I, 4)",
            "ceil_div(N, F or 0.5)", "B + B", "I * B", "-B", "I // 3", "I % -5",
            "i8(N)", "u16(N)", "i32(N)", "u32(N)", "i64(N)", "u64(N % 100)", "real(I) + imag(I)"}}},
    {'F', {{"x", "x", "y", "y", "h", "a", "0.5", "-2.5", "1e300", "0.1"},
           {"F + N", "N - F", "F * N", "N / (F or 0.5)", "F / (I or 3)", "(I % 1000) / (I % 7)", "N // (F or 0.1)",
            "N % (F or -0.75)", "F % 3", "-F", "abs(F)", "conj(F)", "sqrt(N)", "min(F, F)", "max(F, F)",
            "clamp(F, F, F)", "select(N, F, F)", "F and F", "F or F", "rsqrt(N)", "f64(N)", "f32(N)", "f16(N)",
            "bf16(N)", "f8e4m3(N)", "f8e5m2(N)"}}},
    {'B', {{"flag", "true", "(j > 0)", "(x < y)"},
           {"N < N", "N <= N", "N > N", "N >= N", "N == N", "N != N", "j < x", "y >= k", "k == x", "I < F <= I",
            "not N", "B and B", "B or B", "B & B", "B ^ B", "min(B, B)"}}},
};
/// Its result may be a few ulp off, so nothing is built on it.
const Choices inexact_patterns{"exp(F)", "log(F)", "log2(N)", "sin(F)", "cos(N)", "tanh(F)", "erf(F)", "atan(F)", "tan(tanh(F))", "F ** 2", "F ** 4",
                               "F ** F", "F ** I", "(I or 1) ** -2", "I / I", "log10(N)", "sigmoid(F)", "atan2(N, F)", "angle(F)"};
/// The host gives an int or a float, and the device a float.
const Choices mixed_patterns{"min(I, F)", "max(F, I)", "clamp(F, I, I)", "select(B, I, F)", "I and F", "F or B"};

const std::vector<Int> edge_ints{0, 1, -1, 63, 64, lowest_int, highest_int, lowest_int + 1, 3037000500, -3037000499,
                                 Int{1} << 32, (Int{1} << 53) + 1, Int{1} << 62, -(Int{1} << 62)};
const std::vector<double> edge_floats{0.0, -0.0, 0.5, 1.5, 2.5, -0.5, 0.1, 1, inf, -inf, nan, 5e-324, 1e308, 0x1p53,
                                      0x1p63, -0x1p63, 0x1p62, 0.49999999999999994};
// clang-format on

/// Uses no distribution of the standard library, whose results differ between its versions.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  std::string expand(const std::string& pattern, int depth) {
    std::string text;
    for (const char c : pattern) {
      const char kind = c == 'N' ? "IIFFB"[below(5)] : c;
      if (!grammars.contains(kind)) {
        text += c;
        continue;
      }
      const Grammar& grammar = grammars.at(kind);
      text +=
          "(" +
          (depth == 0 || below(5) == 0 ? pick(grammar.leaves) : expand(pick(grammar.patterns), depth - 1)) +
          ")";
    }
    return text;
  }

  Int integer() { return below(4) == 0 ? pick(edge_ints) : below(25) - 12; }
  double real() { return below(3) == 0 ? pick(edge_floats) : static_cast<double>(below(161) - 80) / 8; }
  Int below(Int bound) { return static_cast<Int>(random_() % bound); }

 private:
  template <class T>
  const T& pick(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }

  std::mt19937_64 random_;
};

/// One element of each buffer, and the same names as scalars for the host.
class Samples {
 public:
  explicit Samples(const Names& params) : scalars_(params), buffers_(params) {
    for (const auto& [name, type] : types()) buffers_[name] = zeros(type, 0);
  }

  /// Rolls the next elements, and gives what the host makes of them.
  Value roll(Dice& dice, const std::string& text) {
    scalars_["i"] = Value{count_};
    scalars_["j"] = Value{dice.integer()};
    scalars_["k"] = Value{dice.integer()};
    scalars_["s"] = Value{static_cast<std::int8_t>(dice.integer())};
    scalars_["u"] = Value{static_cast<std::uint32_t>(dice.integer())};
    scalars_["w"] = Value{dice.integer() & highest_int};
    scalars_["x"] = Value{dice.real()};
    scalars_["y"] = Value{dice.real()};
    scalars_["h"] = Value{to_float(to_half(dice.real()))};
    const Formula formula{text, scalars_};
    return formula.evaluate(formula.expr().root());
  }

  /// Appends the elements last rolled to the buffers.
  void keep() {
    for (const auto& [name, type] : types()) {
      auto& buffer = std::get<Array>(buffers_[name]);
      buffer.bytes.resize(buffer.bytes.size() + size_of(type));
      ASSERT_TRUE(
          store_element(type, std::get<Value>(scalars_[name]), &buffer.bytes[count_ * size_of(type)]));
      ++buffer.shape[0];
    }
    ++count_;
  }

  [[nodiscard]] const Names& buffers() const { return buffers_; }
  [[nodiscard]] Int count() const { return count_; }

 private:
  static std::map<std::string, ElementType> types() {
    using enum ElementType;
    return {{"j", i64}, {"k", i64}, {"s", i8}, {"u", u32}, {"w", u64}, {"x", f64}, {"y", f64}, {"h", f16}};
  }

  Names scalars_;
  Names buffers_;
  Int count_ = 0;
};

enum class Match : std::uint8_t { bits, value, nearly };

struct Subject {
  std::string text;
  ElementType target;
  Match match;
};

bool matches(Value got, Value wanted, Match match) {
  const double x = got.as_float();
  const double y = wanted.as_float();
  if (!got.is_float()) return got.as_int() == wanted.as_int();
  if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y);
  if (match == Match::bits) return got == wanted;
  return x == y || (match == Match::nearly && std::abs(x - y) <= 1e-15 * std::abs(y) + 1e-322);
}

std::string host_words(std::int32_t code) {
  const std::map<std::int32_t, std::string> words{{Fault::division_by_zero, "divides by zero"},
                                                  {Fault::overflow, "overflows"},
                                                  {Fault::not_an_integer, "needs a 64-bit integer"},
                                                  {Fault::negative_shift, "shifts by a negative count"}};
  return words.at(code);
}

class RandomExpressionTest : public DeviceTest {
 protected:
  /// Each pattern is the root of two expressions: one of leaves, and one that is deeper.
  void check_patterns(const Choices& patterns, ElementType target, Match match) {
    // Reading `x` makes the floats of `h` and `s` compute in f64 although the target is an integer.
    const std::string widen = is_integer(target) ? " * (x == x or 1)" : "";
    std::vector<Subject> subjects;
    std::vector<GeneratedKernel> kernels;
    for (const std::string& pattern : patterns) {
      for (const int depth : {0, 2}) {
        subjects.push_back({"(" + dice_.expand(pattern, depth) + ")" + widen, target, match});
        kernels.push_back(
            generate_map(target, Formula{subjects.back().text, Samples{params()}.buffers()}.typed()));
      }
    }
    load(kernels);
    for (std::size_t k = 0; k < subjects.size(); ++k) {
      for (int round = 0; round < 3; ++round) check(kernels[k], subjects[k]);
    }
    EXPECT_GT(values_compared_, 100 * std::ssize(subjects));
  }

  Int values_compared_ = 0;
  Int faults_compared_ = 0;

 private:
  Names params() {
    return {{"n", Value{dice_.integer()}}, {"a", Value{dice_.real()}}, {"flag", Value{dice_.below(2) == 1}}};
  }

  /// Elements that the host can evaluate run together. A few that it cannot each run behind them.
  void check(const GeneratedKernel& kernel, const Subject& subject) {
    SCOPED_TRACE(subject.text);
    Samples samples{params()};
    std::vector<Value> wanted;
    int faults = 0;
    for (int attempt = 0; attempt < 70; ++attempt) {
      try {
        wanted.push_back(samples.roll(dice_, subject.text));
        samples.keep();
      } catch (const PipelineError& error) {
        if (++faults <= 3) check_fault(kernel, subject, samples, error.diagnostics().front().message);
      }
    }
    if (wanted.empty()) return;
    const Array got = map(kernel, {subject.text, samples.buffers()}, subject.target, samples.count());
    EXPECT_EQ(take_fault().code, Fault::none);
    for (std::size_t k = 0; k < wanted.size(); ++k, ++values_compared_) {
      const Value value = load_element(got.type, &got.bytes[k * size_of(got.type)]);
      ASSERT_TRUE(matches(value, wanted[k], subject.match))
          << "element " << k << " is " << to_string(value) << ", not " << to_string(wanted[k]);
    }
  }

  void check_fault(const GeneratedKernel& kernel, const Subject& subject, Samples samples,
                   const std::string& message) {
    samples.keep();
    const Formula formula{subject.text, samples.buffers()};
    try {
      map(kernel, formula, subject.target, samples.count());
    } catch (const PipelineError&) {
      return;  // An input failed. Had it been one that can be skipped, the good elements would throw too.
    }
    const Fault fault = take_fault();
    ASSERT_NE(fault.code, Fault::none) << message;
    EXPECT_THAT(message, testing::StartsWith(dsl::quote(formula.expr().text_of(fault.term)) + " " +
                                             host_words(fault.code)));
    ++faults_compared_;
  }

  /// With `--gtest_shuffle` the seed changes from run to run.
  Dice dice_{GTEST_FLAG_GET(shuffle) ? static_cast<unsigned>(testing::UnitTest::GetInstance()->random_seed())
                                     : 1U};
};
HOTGRAPH_ON_EVERY_BACKEND(RandomExpressionTest);

TEST_P(RandomExpressionTest, IntsAndTheirFaultsAreTheHosts) {
  check_patterns(grammars.at('I').patterns, ElementType::i64, Match::bits);
  EXPECT_GT(faults_compared_, 100);
}

TEST_P(RandomExpressionTest, FloatsHaveTheHostsBits) {
  check_patterns(grammars.at('F').patterns, ElementType::f64, Match::bits);
}

TEST_P(RandomExpressionTest, ComparisonsAreTheHosts) {
  check_patterns(grammars.at('B').patterns, ElementType::i64, Match::bits);
}

TEST_P(RandomExpressionTest, MixedOperandsGiveTheHostsValueAsAFloat) {
  check_patterns(mixed_patterns, ElementType::f64, Match::value);
}

TEST_P(RandomExpressionTest, TheMathsLibraryIsWithinAFewUlpOfTheHosts) {
  check_patterns(inexact_patterns, ElementType::f64, Match::nearly);
}

}  // namespace
}  // namespace hotgraph::codegen
