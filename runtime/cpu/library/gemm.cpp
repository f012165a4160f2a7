#include <Eigen/Core>
#include <complex>

#include "hotgraph/error.hpp"
#include "runtime/cpu/library/library.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::cpu {
namespace {

using runtime::Gemm;

template <class Wide>
using Matrix = Eigen::Matrix<Wide, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class Stored, class Wide>
void load(const Gemm::Factor& factor, std::int64_t item, Matrix<Wide>& matrix) {
  if (item > 0 && !factor.batched) return;
  const Stored* elements = reinterpret_cast<const Stored*>(factor.span.address()) + item * matrix.size();
  const Eigen::Index row_step = factor.transposed ? 1 : matrix.cols();
  const Eigen::Index column_step = factor.transposed ? matrix.rows() : 1;
  for (Eigen::Index row = 0; row < matrix.rows(); ++row) {
    for (Eigen::Index column = 0; column < matrix.cols(); ++column)
      matrix(row, column) = static_cast<Wide>(elements[row * row_step + column * column_step]);
  }
}

template <class Stored, class Result, class Wide>
void multiply_as(const Gemm& gemm, const std::atomic<bool>& cancel) {
  // As in BLAS, what is scaled by zero is not read.
  const std::int64_t k = gemm.alpha == 0 ? 0 : gemm.k;
  Matrix<Wide> a(gemm.m, k);
  Matrix<Wide> b(k, gemm.n);
  Matrix<Wide> product(gemm.m, gemm.n);
  auto* c = reinterpret_cast<Result*>(gemm.c.address());
  for (std::int64_t item = 0; item < gemm.batch; ++item) {
    if (cancel) throw Cancelled();
    load<Stored>(gemm.a, item, a);
    load<Stored>(gemm.b, item, b);
    product.noalias() = a * b;
    for (Eigen::Index at = 0; at < product.size(); ++at, ++c) {
      const Wide kept = gemm.beta == 0 ? Wide{} : gemm.beta * static_cast<Wide>(*c);
      *c = static_cast<Result>(gemm.alpha * product.data()[at] + kept);
    }
  }
}

template <class Short>
void multiply_short(const Gemm& gemm, const std::atomic<bool>& cancel) {
  if (gemm.result_type == ElementType::f32) return multiply_as<Short, float, double>(gemm, cancel);
  multiply_as<Short, Short, double>(gemm, cancel);
}

}  // namespace

void multiply(const Gemm& gemm, const std::atomic<bool>& cancel) {
  using C64 = std::complex<float>;
  using C128 = std::complex<double>;
  switch (gemm.factor_type) {
    case ElementType::f16:
      return multiply_short<Eigen::half>(gemm, cancel);
    case ElementType::bf16:
      return multiply_short<Eigen::bfloat16>(gemm, cancel);
    case ElementType::f32:
      return multiply_as<float, float, double>(gemm, cancel);
    case ElementType::f64:
      return multiply_as<double, double, double>(gemm, cancel);
    case ElementType::c64:
      return multiply_as<C64, C64, C128>(gemm, cancel);
    case ElementType::c128:
      return multiply_as<C128, C128, C128>(gemm, cancel);
    default:
      internal_error("a gemm of integers was not refused");
  }
}

}  // namespace hotgraph::cpu
