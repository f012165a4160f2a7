#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/conformance/twin_test.hpp"

// Statements that broadcast, take regions or reduce along an axis, against loops on the host.

namespace hotgraph::conformance {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using testing::SizeIs;
using Doubles = std::vector<double>;

class Shapes : public TwinTest {
 protected:
  Doubles numbers(const std::string& buffer) {
    const Array array = graph().read(buffer);
    Doubles all;
    for (std::size_t at = 0; at < array.bytes.size(); at += size_of(array.type))
      all.push_back(load_element(array.type, &array.bytes[at]).as_float());
    return all;
  }

  /// Fails at the first difference, since the lists are long.
  void expect_numbers(const std::string& buffer, const Doubles& wanted, double tolerance = 0) {
    const Doubles got = numbers(buffer);
    ASSERT_EQ(got.size(), wanted.size()) << buffer;
    for (std::size_t k = 0; k < got.size(); ++k)
      ASSERT_NEAR(got[k], wanted[k], tolerance * std::abs(wanted[k])) << buffer << " at " << k;
  }

  void resize(const Shape& sizes) { set({{"a", sizes[0]}, {"b", sizes[1]}, {"c", sizes[2]}}); }

  /// Whether the nodes make one fused kernel. A merged one would list them too, but only after `optimize`.
  bool is_one_kernel(std::size_t nodes) { return fused().size() == 1 && fused()[0].size() == nodes; }
};

INSTANTIATE_TEST_SUITE_P(On, Shapes, testing::Values(Backend::cpu, Backend::cuda), backend_name);

/// `reduce` of each line of `x` along `axis`.
Doubles along_axis(const Doubles& x, const Shape& shape, int axis, double (*reduce)(const Doubles&)) {
  const std::int64_t inner = element_count({shape.begin() + axis + 1, shape.end()});
  std::vector<Doubles> lines(x.size() / shape[axis]);
  for (std::int64_t k = 0; k < std::ssize(x); ++k)
    lines[k / inner / shape[axis] * inner + k % inner].push_back(x[k]);
  Doubles results(lines.size());
  std::ranges::transform(lines, results.begin(), reduce);
  return results;
}

double sum_of(const Doubles& x) { return std::accumulate(x.begin(), x.end(), 0.0); }
double mean_of(const Doubles& x) { return sum_of(x) / static_cast<double>(x.size()); }
double min_of(const Doubles& x) { return std::ranges::min(x); }
double argmin_of(const Doubles& x) { return static_cast<double>(std::ranges::min_element(x) - x.begin()); }
double argmax_of(const Doubles& x) { return static_cast<double>(std::ranges::max_element(x) - x.begin()); }

TEST_P(Shapes, EachAxisIsReducedAtEverySize) {
  start(R"(
      params: {a: 2, b: 3, c: 4}
      buffers:
        x: {type: f32, shape: [a, b, c], init: (i + 5) * 7919 % 1009 - 500}
        sum0: {type: f64, shape: [b, c]}
        sum1: {type: i64, shape: a * c}
        sum2: {type: f32, shape: [a, b, 1]}
        arg0: {type: i64, shape: b * c}
        arg2: {type: u32, shape: [a, b]}
        mean1: {type: f64, shape: [a, 1, c]}
        min2: {type: i16, shape: [a, b]}
        whole: {type: f64, shape: 2}
      nodes:
        - reduce: sum0 = sum(x, axis=0)
        - reduce: sum1 = sum(i32(x), axis=1)
        - reduce: sum2 = sum(x, axis=2)
        - reduce: arg0 = argmin(x, axis=-3)
        - reduce: arg2 = argmax(x, axis = -1)
        - reduce: mean1 = mean(i64(x), axis=-2)
        - reduce: min2 = min(x, axis=2)
        - reduce: whole[0] = argmax(x)
        - reduce: whole[1] = mean(x)
  )");
  // Teams of one thread, part of a warp and several warps; axes that are split over blocks; short last
  // blocks.
  std::vector<Shape> shapes{{1, 1, 1},      {2, 3, 4},     {37, 2, 65}, {1, 3, 1031},
                            {1, 2, 16'391}, {2, 2'500, 3}, {300, 1, 40}};
  if (on_gpu())
    shapes.insert(shapes.end(), {{1, 1, 600'003}, {515, 1, 4096}, {3, 100'001, 5}, {70, 1, 17'000}});
  for (const Shape& shape : shapes) {
    SCOPED_TRACE(to_string(shape));
    resize(shape);
    expect_same_results();
    const Doubles x = numbers("x");
    expect_numbers("sum0", along_axis(x, shape, 0, sum_of));
    expect_numbers("sum1", along_axis(x, shape, 1, sum_of));
    expect_numbers("sum2", along_axis(x, shape, 2, sum_of), 1e-7);
    expect_numbers("arg0", along_axis(x, shape, 0, argmin_of));
    expect_numbers("arg2", along_axis(x, shape, 2, argmax_of));
    expect_numbers("mean1", along_axis(x, shape, 1, mean_of));
    expect_numbers("min2", along_axis(x, shape, 2, min_of));
    expect_numbers("whole", {argmax_of(x), mean_of(x)});
  }
}

TEST_P(Shapes, ANaNIsTheExtremeAndNoElementsHaveNoIndex) {
  start(R"yaml(
      params: {n: 4, finds: true}
      buffers:
        x: {type: f32, init: [[1, nan, 9, nan], [-inf, -inf, -inf, -inf], [-0.0, 0, -1, -1]]}
        found: {type: i8, shape: [3, 2]}
        others: {type: f32, shape: [2, 3]}
      nodes:
        - {reduce: "found[:, 0] = argmax(x[:, 0:n], axis=1)", enabled: finds}
        - {reduce: "found[:, 1] = argmin(x[:, 0:n], axis=1)", enabled: finds}
        - reduce: others[0] = mean(x[:, 0:n], axis=1)
        - reduce: others[1] = max(x[:, 0:n], axis=1)
  )yaml");
  const auto is = [](double wanted) { return testing::NanSensitiveDoubleEq(wanted); };
  expect_same_results();
  EXPECT_THAT(numbers("found"), ElementsAre(1, 1, 0, 0, 0, 2));
  EXPECT_THAT(numbers("others"), ElementsAre(is(NAN), -INFINITY, -0.5, is(NAN), -INFINITY, 0));

  EXPECT_THAT(error_of([&] { graph().set("n", 0); }), HasSubstr("'argmax' needs at least one element"));
  set({{"n", 0}, {"finds", false}});
  expect_same_results();
  EXPECT_THAT(numbers("others"), ElementsAre(is(NAN), is(NAN), is(NAN), -INFINITY, -INFINITY, -INFINITY));
}

TEST_P(Shapes, OperandsAreBroadcastAndRegionsAreReadAndWritten) {
  start(R"yaml(
      params: {a: 2, b: 3, c: 4, stretches: true}
      buffers:
        x: {type: f32, shape: [a, b, c], init: i % 251}
        by_a: {type: i8, shape: [a, 1, 1], init: i % 5}
        by_bc: {type: f16, shape: [b, c], init: i % 13}
        by_b: {type: f32, shape: ["select(stretches, 1, b)", 1], init: i + 2}
        flat: {type: u8, shape: a * b * c, init: i % 3}
        big: {type: f32, shape: [a, b + 2, 2 * c + 1], init: i % 509}
        y: {type: f32, shape: [a, b, c]}
        out: {type: f32, shape: [a + 1, b, c + 4], init: -1}
        dots: {type: f32, shape: [a, b]}
        total: {type: f64, shape: 1}
      nodes:
        - map: y = x * by_a + by_bc * by_b + flat
        - map: y = y + big[:, 1:b + 1, c:2 * c] + big[0, 2:, 0:1]
        - map: out[1:, :, 4:] = y - by_bc
        - map: out[1:, :, 0] = big[:, 2:, 0] + i
        - reduce: dots = sum(big[:, 0:b, 1:c + 1] * by_bc + by_a, axis=2)
        - reduce: total = sum(by_a * by_bc)
  )yaml");
  std::vector<Shape> shapes{{2, 3, 4}, {1, 1, 1}, {3, 1, 8}, {1, 7, 1}, {5, 9, 67}, {2, 0, 3}};
  if (on_gpu()) shapes.push_back({33, 257, 1024});
  for (const Shape& shape : shapes) {
    SCOPED_TRACE(to_string(shape));
    const std::int64_t a = shape[0];
    const std::int64_t b = shape[1];
    const std::int64_t c = shape[2];
    const bool stretches = b != 9;
    set({{"a", a}, {"b", b}, {"c", c}, {"stretches", stretches}});
    expect_same_results();
    Doubles y;
    Doubles out((a + 1) * b * (c + 4), -1);
    Doubles dots(a * b);
    double total = 0;
    for (std::int64_t i = 0; i < a * b * c; ++i) {
      const std::int64_t p = i / (b * c);
      const std::int64_t q = i / c % b;
      const std::int64_t r = i % c;
      const auto big = [&](std::int64_t u, std::int64_t v, std::int64_t w) {
        return ((u * (b + 2) + v) * (2 * c + 1) + w) % 509;
      };
      const std::int64_t by_bc = (q * c + r) % 13;
      y.push_back(i % 251 * (p % 5) + by_bc * (stretches ? 2 : q + 2) + i % 3 + big(p, q + 1, c + r) +
                  big(0, q + 2, 0));
      out[((p + 1) * b + q) * (c + 4) + 4 + r] = y.back() - by_bc;
      out[((p + 1) * b + q) * (c + 4)] = big(p, q + 2, 0) + p * b + q;
      dots[p * b + q] += big(p, q, r + 1) * by_bc + p % 5;
      total += p % 5 * by_bc;
    }
    expect_numbers("y", y);
    expect_numbers("out", out);
    expect_numbers("dots", dots);
    expect_numbers("total", {total});
  }
}

TEST_P(Shapes, NoSetChangesHowOperandsPairUp) {
  const std::string text = R"yaml(
      params: {n: 2, m: 3, k: 2, rows: 1, tile: 1}
      modules: {unused: {source: "__global__ void idle() {}", defines: {TILE: tile}}}
      buffers:
        column: {type: i32, shape: [n, 1], init: i + 1}
        row: {type: i32, shape: m, init: i + 1}
        other: {type: i32, shape: k, init: 10}
        batch: {type: i32, shape: [rows, m]}
        totals: {type: i32, shape: 2}
      nodes:
        - {id: outer, reduce: "totals[0] = sum(column * row)"}
        - {id: dot, reduce: "totals[1] = sum(column[:, 0] * other)"}
        - map: batch = row
  )yaml";
  start(text);
  // A new define makes a new plan, and an edit lowers the node again.
  set({{"m", 2}, {"rows", 2}, {"tile", 2}});
  edit("outer", "{enabled: n > 0}");
  expect_same_results();
  EXPECT_THAT(numbers("totals"), ElementsAre(9, 30));
  EXPECT_THAT(numbers("batch"), ElementsAre(1, 2, 1, 2));
  for (const int tile : {2, 1}) {
    EXPECT_THAT(error_of([&] { graph().set({{"k", 1}, {"tile", tile}}); }), HasSubstr("they pair up flat"));
  }
  EXPECT_THAT(error_of([&] {
                (void)instantiate(text, {.params = {{"m", 2}}});
              }),
              HasSubstr("could pair up flat, or broadcast to [2, 2]"));
}

TEST_P(Shapes, ADisabledReduceDoesNotSettleWhatWouldBeAmbiguous) {
  Graph graph = instantiate(R"yaml(
    params: {n: 1, on: false}
    buffers: {a: {type: f32, shape: [n, 1], init: 1}, b: {type: f32, shape: 4, init: 1}, t: {type: f32, shape: 1}}
    nodes: [{reduce: t = sum(a * b), enabled: on}]
  )yaml");
  EXPECT_THAT(error_of([&] { graph.set({{"n", 4}, {"on", true}}); }), HasSubstr("could pair up flat"));
  graph.set({{"n", 3}, {"on", true}});
  EXPECT_THAT(run(graph, "t"), ElementsAre(12));
}

constexpr const char* norm_and_softmax = R"(
    params: {rows: 3, d: 64, k: 0, scales: true}
    buffers:
      x: {type: bf16, shape: [rows, d + k], init: {random: normal}}
      gain: {type: f32, shape: d, init: 1 + i % 7 / 8}
      y: {type: f32, shape: [rows, d]}
      best: {type: i32, shape: rows}
      squares: {type: f32, shape: [rows, 1], scratch: true}
      top: {type: f32, shape: [rows, 1], scratch: true}
      total: {type: f32, shape: [rows, 1], scratch: true}
      t: {type: f32, shape: [rows, d], scratch: true}
    nodes:
      - reduce: squares = mean(x[:, k:] ** 2, axis=-1)
      - map: squares = rsqrt(squares + 1e-5)
      - map: t = x[:, k:] * squares
      - {id: scale, map: t = t * gain, enabled: scales}
      - reduce: top = max(t, axis=1)
      - map: t = exp(t - top)
      - reduce: total = sum(t, axis=1)
      - map: y = t / total
      - reduce: best = argmax(y, axis=1)
)";

TEST_P(Shapes, ANormAndASoftmaxAreOneKernelForAsLongAsABlockHoldsARow) {
  start(norm_and_softmax);
  std::vector<Shape> cases{{3, 64, 0, 1},   {70, 3, 0, 1},     {1, 1, 0, 1},      {5, 577, 1, 1},
                           {2, 4096, 8, 1}, {1, 16'385, 0, 1}, {1, 12'288, 8, 1}, {1, 12'288, 4, 1},
                           {2, 40, 0, 0},   {2, 40, 3, 1}};
  if (on_gpu())
    cases.insert(cases.end(),
                 {{1025, 4096, 0, 1}, {100, 16'384, 0, 1}, {100'000, 40, 0, 1}, {600, 5001, 1, 1}});
  for (const Shape& sizes : cases) {
    SCOPED_TRACE(to_string(sizes));
    const std::int64_t d = sizes[1];
    const bool scales = sizes[3] == 1;
    graph().set({{"rows", sizes[0]}, {"d", d}, {"k", sizes[2]}, {"scales", scales}});
    twin().set({{"rows", sizes[0]}, {"d", d}, {"k", sizes[2]}, {"scales", scales}});
    EXPECT_EQ(is_one_kernel(9), scales && d <= 16'384);
    expect_same_results();

    const Doubles x = numbers("x");
    Doubles y;
    for (auto end = x.begin(); end != x.end();) {
      end += d + sizes[2];
      Doubles row(end - d, end);
      const double norm = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / d + 1e-5);
      for (std::int64_t k = 0; k < d; ++k) row[k] = std::exp(row[k] / norm * (scales ? 1 + k % 7 / 8.0 : 1));
      const double total = sum_of(row);
      for (const double value : row) y.push_back(value / total);
    }
    expect_numbers("y", y, 1e-5);
    expect_numbers("best", along_axis(numbers("y"), {sizes[0], d}, 1, argmax_of));
  }
  EXPECT_EQ(graph().stats().instantiations, 1);
  graph().optimize();
  expect_same_results();
}

TEST_P(Shapes, AKernelOverRowsUpdatesInPlaceWhatItReadsAndNamesTheNodeThatFails) {
  start(R"yaml(
      params: {divisor: 3}
      buffers:
        x: {type: i32, shape: [5, 300], init: i * 37 % 101}
        top: {type: f32, shape: [5, 1], init: 50}
        out: {type: f32, shape: [5, 2, 300]}
      nodes:
        - map: x = x - top
        - reduce: top = max(f32(x) > 0, axis=1)
        - {id: divide, map: "out[:, 1] = x // (divisor - i % 2 * i8(top))"}
  )yaml");
  EXPECT_THAT(fused(), ElementsAre(SizeIs(3)));
  expect_same_results();
  EXPECT_THAT(numbers("top"), testing::Each(1));
  EXPECT_EQ(numbers("out")[302], 8);
  edit("divide", R"yaml({map: "out[:, 0] = x // (divisor - i8(top))"})yaml");
  expect_same_results();
  set({{"divisor", 1}});
  EXPECT_THAT(launch_and_compare(), testing::AllOf(HasSubstr("'divide'"), HasSubstr("division by zero")));
}

TEST_P(Shapes, DividingARowByOneNumberRoundsAsADivisionDoes) {
  // Ordinary rows, and rows whose numbers, totals or quotients are zero, subnormal, huge or infinite.
  start(R"yaml(
      params: {rows: 16}
      buffers:
        u: {type: f32, shape: [rows, 12288], init: {random: uniform}}
        scale: {type: f64, shape: [rows, 1], init: "select(i % 2, 2.0 ** (i * 37 % 277 - 149), i + 1)"}
        x: {type: f32, shape: [rows, 12288]}
        total: {type: f32, shape: [rows, 1]}
        y: {type: f32, shape: [rows, 12288]}
      nodes:
        - map: x = select(i % 97 == 0, 2.0 ** -(i % 160), u - 0.25) * scale
        - memset: {to: total}
        - reduce: total = sum(x, axis=1)
        - map: y = x / total
  )yaml");
  if (on_gpu()) set({{"rows", 600}});
  EXPECT_TRUE(is_one_kernel(2));
  expect_same_results();
}

TEST_P(Shapes, ARegionOfAScratchBufferLeavesZerosAroundIt) {
  start(R"(
      buffers: {t: {type: f32, shape: [2, 3], scratch: true}, y: {type: f32, shape: [2, 3]}}
      nodes: [{map: "t[:, 0:2] = 1"}, {map: y = t}, {memset: {to: t, value: 7}}]
  )");
  expect_same_results();
  expect_same_results();
  EXPECT_THAT(numbers("y"), ElementsAre(1, 1, 0, 1, 1, 0));
}

TEST_P(Shapes, ComplexNumbersAreMadeAndTakenApartAndTheirNamesAreNotReserved) {
  start(R"(
      params: {angle: 0.5, f32: 2, axis: 3.0}
      buffers:
        real: {type: i16, init: [[3, 4], [0, -2]]}
        imag: {type: c64, shape: 2}
        mean: {type: f32, shape: 2}
        sigmoid: {type: f64, shape: 2}
      nodes:
        - map: imag = complex(real[:, 0], f32(real[:, 1])) * exp(complex(0, angle)) * f32
        - map: mean = angle(imag) - angle
        - map: sigmoid = real(imag) ** 2 + imag(c128(imag)) ** 2 + axis
  )");
  expect_same_results();
  EXPECT_THAT(numbers("mean"), Pointwise(DoubleNear(1e-6), {std::atan2(4, 3), std::atan2(-2, 0)}));
  EXPECT_THAT(numbers("sigmoid"), Pointwise(DoubleNear(1e-4), {103, 19}));
}

}  // namespace
}  // namespace hotgraph::conformance
