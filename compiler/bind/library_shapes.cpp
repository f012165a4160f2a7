#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "compiler/bind/library_ops.hpp"
#include "hotgraph/array.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::bind {
namespace {

using runtime::Fft;
using runtime::Gemm;

bool evaluate_flag(const Binding& binding, const std::optional<plan::Formula>& flag) {
  return flag && binding.plan.cells.evaluate(*flag).as_bool();
}

/// `'x' has shape [2, 3]`.
std::string shape_text(const Binding& binding, std::uint32_t operand) {
  return fmt::format("'{}' has shape {}", binding.reference(operand).text(),
                     to_string(binding.select(operand).shape()));
}

void require_apart(const Binding& binding, std::uint32_t source, std::uint32_t target) {
  const plan::Reference& read = binding.reference(source);
  const plan::Reference& written = binding.reference(target);
  if (read.buffer != written.buffer ||
      !plan::overlap(binding.select(source), binding.select(target), binding.plan.shape_of(read.buffer))) {
    return;
  }
  fail(written.position(),
       fmt::format("{} cannot write '{}' while it reads '{}': they overlap", binding.node.source->kind,
                   written.text(), read.text()),
       "write to a second buffer");
}

/// The factor `a` or `b`, with its extents once transposed.
struct Matrices {
  Gemm::Factor factor;
  std::int64_t count{};
  std::int64_t rows{};
  std::int64_t columns{};
};

Matrices matrices_of(const Binding& binding, std::uint32_t operand,
                     const std::optional<plan::Formula>& transpose) {
  const plan::Selection selection = binding.select(operand);
  Shape shape = selection.shape();
  const Gemm::Factor factor{binding.span(operand, selection),
                            shape.size() > 1 && evaluate_flag(binding, transpose), shape.size() == 3};
  // A vector is a row on the left, and a column on the right.
  if (shape.size() == 1) shape.insert(operand == 0 ? shape.begin() : shape.end(), 1);
  if (!factor.batched) shape.insert(shape.begin(), 1);
  return {factor, shape[0], shape[factor.transposed ? 2 : 1], shape[factor.transposed ? 1 : 2]};
}

void check_factors(const Binding& binding, const Matrices& a, const Matrices& b) {
  const auto refuse = [&](std::string_view need) {
    fail(binding.reference(1).position(),
         fmt::format("gemm needs {}, but {}{} and {}{}", need, shape_text(binding, 0),
                     a.factor.transposed ? " (transposed)" : "", shape_text(binding, 1),
                     b.factor.transposed ? " (transposed)" : ""));
  };
  if (a.columns != b.rows) refuse("as many columns in 'a' as rows in 'b'");
  if (a.factor.batched && b.factor.batched && a.count != b.count) refuse("batches of one size");
}

/// Returns the size of the batch.
std::int64_t check_product(const Binding& binding, const Matrices& a, const Matrices& b) {
  const Shape c = binding.select(2).shape();
  Shape product{a.rows, b.columns};
  if (a.factor.batched || b.factor.batched) {
    product.insert(product.begin(), a.factor.batched ? a.count : b.count);
  } else if (c.size() == 3) {
    product.insert(product.begin(), c[0]);
  } else if (c.size() == 1 && (a.rows == 1 || b.columns == 1)) {
    product = {a.rows * b.columns};
  }
  if (c != product) {
    fail(binding.reference(2).position(),
         fmt::format("the product has shape {}, but {}", to_string(product), shape_text(binding, 2)));
  }
  return c.size() == 3 ? c[0] : 1;
}

double evaluate_scale(const Binding& binding, const std::optional<plan::Formula>& formula, double otherwise) {
  if (!formula) return otherwise;
  const Value value = binding.plan.cells.evaluate(*formula);
  const double scale = value.as_float();
  if (part_type(binding.type(0)) == ElementType::f64 || !std::isfinite(scale)) return scale;
  if (std::abs(scale) > std::numeric_limits<float>::max())
    fail(formula->position(),
         fmt::format("{} does not fit f32, in which this gemm scales", to_string(value)));
  return static_cast<float>(scale);
}

Fft::Kind evaluate_kind(const Binding& binding, const plan::FftWork& work) {
  const bool inverse = evaluate_flag(binding, work.inverse);
  const bool to_real = !is_complex(binding.type(1));
  if (is_complex(binding.type(0)) && !to_real) return inverse ? Fft::Kind::inverse : Fft::Kind::forward;
  if (work.inverse && inverse != to_real) {
    fail(work.inverse->position(),
         to_real ? "an fft with a real 'to' is always inverse" : "an fft with a real 'from' is never inverse",
         "leave 'inverse' out, or make both buffers complex");
  }
  return to_real ? Fft::Kind::to_real : Fft::Kind::from_real;
}

std::int64_t evaluate_axes(const Binding& binding, const plan::FftWork& work) {
  const std::int64_t axes = work.axes ? binding.plan.cells.evaluate_int(*work.axes) : 1;
  if (axes < 1 || axes > 3)
    fail(work.axes->position(), fmt::format("'axes' must be 1, 2 or 3, not {}", axes));
  for (const std::uint32_t operand : {0U, 1U}) {
    if (binding.reference(operand).rank >= axes) continue;
    fail(work.axes ? work.axes->position() : binding.reference(operand).position(),
         fmt::format("fft transforms {} {}, but {}", axes, axes == 1 ? "axis" : "axes",
                     shape_text(binding, operand)));
  }
  return axes;
}

}  // namespace

runtime::LibraryWork evaluate(const Binding& binding, const plan::GemmWork& work) {
  const Matrices a = matrices_of(binding, 0, work.transpose_a);
  const Matrices b = matrices_of(binding, 1, work.transpose_b);
  check_factors(binding, a, b);
  Gemm gemm{.factor_type = binding.type(0),
            .result_type = binding.type(2),
            .a = a.factor,
            .b = b.factor,
            .c = binding.span(2, binding.select(2)),
            .batch = check_product(binding, a, b),
            .m = a.rows,
            .n = b.columns,
            .k = a.columns,
            .alpha = evaluate_scale(binding, work.alpha, 1),
            .beta = evaluate_scale(binding, work.beta, 0)};
  require_apart(binding, 0, 2);
  require_apart(binding, 1, 2);
  if (gemm.c.bytes == 0) return runtime::NoWork{};
  return gemm;
}

runtime::LibraryWork evaluate(const Binding& binding, const plan::FftWork& work) {
  const Fft::Kind kind = evaluate_kind(binding, work);
  const std::int64_t axes = evaluate_axes(binding, work);
  const std::uint32_t signal_side = kind == Fft::Kind::to_real ? 1 : 0;
  const Shape signal = binding.select(signal_side).shape();
  const bool is_real = !is_complex(binding.type(signal_side));
  Shape spectrum = signal;
  if (is_real) spectrum.back() = signal.back() / 2 + 1;
  if (binding.select(1 - signal_side).shape() != spectrum) {
    fail(binding.reference(1).position(),
         fmt::format("{}, so its transform has shape {}, but {}", shape_text(binding, signal_side),
                     to_string(spectrum), shape_text(binding, 1 - signal_side)),
         is_real ? "n real values along the last axis make n // 2 + 1 complex ones" : "");
  }
  Fft fft{.kind = kind,
          .is_double = part_type(binding.type(0)) == ElementType::f64,
          .lengths = Shape(signal.end() - axes, signal.end()),
          .batch = element_count(Shape(signal.begin(), signal.end() - axes)),
          .from = binding.span(0, binding.select(0)),
          .to = binding.span(1, binding.select(1))};
  if (fft.from != fft.to) require_apart(binding, 0, 1);
  if (element_count(signal) == 0) return runtime::NoWork{};
  return fft;
}

}  // namespace hotgraph::bind
