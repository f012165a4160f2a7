#include <fmt/core.h>

#include <array>
#include <cmath>
#include <limits>

#include "compiler/nodes/kinds.hpp"
#include "compiler/nodes/support/library.hpp"
#include "hotgraph/array.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

using runtime::Gemm;

/// The factor `a` or `b`, with its extents once transposed.
struct Matrices {
  Gemm::Factor factor;
  std::int64_t count{};
  std::int64_t rows{};
  std::int64_t columns{};
};

Matrices matrices_of(const ir::Binding& binding, std::uint32_t operand,
                     const std::optional<ir::Formula>& transpose) {
  const ir::Selection selection = binding.select(operand);
  Shape shape = selection.shape();
  const Gemm::Factor factor{binding.span(operand, selection),
                            shape.size() > 1 && evaluate_flag(binding, transpose), shape.size() == 3};
  // A vector is a row on the left, and a column on the right.
  if (shape.size() == 1) shape.insert(operand == 0 ? shape.begin() : shape.end(), 1);
  if (!factor.batched) shape.insert(shape.begin(), 1);
  return {factor, shape[0], shape[factor.transposed ? 2 : 1], shape[factor.transposed ? 1 : 2]};
}

void check_factors(const ir::Binding& binding, const Matrices& a, const Matrices& b) {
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
std::int64_t check_product(const ir::Binding& binding, const Matrices& a, const Matrices& b) {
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

double evaluate_scale(const ir::Binding& binding, const std::optional<ir::Formula>& formula,
                      double otherwise) {
  if (!formula) return otherwise;
  const Value value = binding.plan.values.evaluate(*formula);
  const double scale = value.as_float();
  if (part_type(binding.type(0)) == ElementType::f64 || !std::isfinite(scale)) return scale;
  if (std::abs(scale) > std::numeric_limits<float>::max())
    fail(formula->position(),
         fmt::format("{} does not fit f32, in which this gemm scales", to_string(value)));
  return static_cast<float>(scale);
}

/// Operands 0, 1 and 2 are `a`, `b` and `c`.
struct GemmWork final : LibraryWork {
  std::optional<ir::Formula> alpha;
  std::optional<ir::Formula> beta;
  std::optional<ir::Formula> transpose_a;
  std::optional<ir::Formula> transpose_b;

  [[nodiscard]] std::string describe() const override { return "library call"; }
  [[nodiscard]] ir::SideEffects side_effects() const override { return {}; }
  [[nodiscard]] bool overwrites(const ir::Plan& plan, const ir::Node& /*node*/, std::uint32_t /*operand*/,
                                std::vector<ir::CellId>& cells) const override {
    if (!beta) return true;
    cells.insert(cells.end(), beta->cells.begin(), beta->cells.end());
    return plan.values.evaluate(*beta).as_float() == 0;
  }

  [[nodiscard]] runtime::LibraryWork evaluate(const ir::Binding& binding) const override {
    const Matrices a = matrices_of(binding, 0, transpose_a);
    const Matrices b = matrices_of(binding, 1, transpose_b);
    check_factors(binding, a, b);
    Gemm gemm{.factor_type = binding.type(0),
              .result_type = binding.type(2),
              .a = a.factor,
              .b = b.factor,
              .c = binding.span(2),
              .batch = check_product(binding, a, b),
              .m = a.rows,
              .n = b.columns,
              .k = a.columns,
              .alpha = evaluate_scale(binding, alpha, 1),
              .beta = evaluate_scale(binding, beta, 0)};
    require_apart(binding, 0, 2);
    require_apart(binding, 1, 2);
    if (gemm.c.bytes == 0) return runtime::NoWork{};
    return gemm;
  }
};

void check_gemm_types(const NodeBuilder& builder) {
  const ElementType type = builder.type_of(0);
  if (is_integer(type) || is_float8(type)) refuse_type(builder, 0, "f16, bf16, f32, f64, c64 or c128");
  if (builder.type_of(1) != type)
    refuse_type(builder, 1, fmt::format("a 'b' of {}, like 'a'", to_string(type)));
  const bool may_widen = size_of(type) == 2;
  if (builder.type_of(2) != type && !(may_widen && builder.type_of(2) == ElementType::f32))
    refuse_type(builder, 2, fmt::format("a 'c' of {}{}", to_string(type), may_widen ? " or f32" : ""));
}

struct GemmNode final : LeafNode {
  std::array<dsl::ExprPtr, 3> matrices;
  dsl::ExprPtr alpha;
  dsl::ExprPtr beta;
  dsl::ExprPtr transpose_a;
  dsl::ExprPtr transpose_b;

  GemmNode(const dsl::Reader& reader, const dsl::Fields& fields)
      : matrices{fields.get("a", reader.as(dsl::Use::buffer)), fields.get("b", reader.as(dsl::Use::buffer)),
                 fields.get("c", reader.as(dsl::Use::buffer))},
        alpha(fields.get("alpha", reader.as(dsl::Use::field))),
        beta(fields.get("beta", reader.as(dsl::Use::field))),
        transpose_a(fields.get("transpose_a", reader.as(dsl::Use::field))),
        transpose_b(fields.get("transpose_b", reader.as(dsl::Use::field))) {}

  void lower(NodeBuilder& builder) const override {
    for (const dsl::ExprPtr& matrix : matrices) {
      const std::uint32_t rank = builder.reference(builder.operand(matrix, matrix == matrices.back())).rank;
      if (rank < 1 || rank > 3) {
        fail(matrix->position,
             fmt::format("gemm takes vectors, matrices and batches of matrices, but '{}' has {} axes",
                         matrix->text, rank));
      }
    }
    check_gemm_types(builder);
    mark_operand_shapes(builder);
    auto& work = builder.make<GemmWork>();
    work.alpha = builder.use_optional(alpha);
    work.beta = builder.use_optional(beta);
    work.transpose_a = builder.use_fixed(transpose_a);
    work.transpose_b = builder.use_fixed(transpose_b);
  }
};

}  // namespace

dsl::NodeKind gemm_kind() {
  return define_kind<GemmNode>(
      Role::heavy_work, dsl::node_fields("gemm node", {"gemm"}),
      dsl::FieldTable{"gemm", {"a", "b", "c"}, {"alpha", "beta", "transpose_a", "transpose_b"}});
}

}  // namespace hotgraph::nodes
