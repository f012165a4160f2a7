#include "compiler/lower/library_calls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "hotgraph/array.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::lower {
namespace {

/// For a field that decides which kernels the library picks.
std::optional<plan::Formula> use_choice(NodeBuilder& builder, const std::optional<dsl::Expr>& expr) {
  std::optional<plan::Formula> formula = builder.use(expr);
  if (formula) builder.plan().cells.mark(*formula, plan::in_fixed_field);
  return formula;
}

[[noreturn]] void refuse_type(const NodeBuilder& builder, std::uint32_t operand, std::string_view need) {
  const plan::Reference& reference = builder.reference(operand);
  fail(reference.position(),
       fmt::format("{} needs {}, but '{}' holds {}", builder.node().source->kind, need, reference.text(),
                   to_string(builder.type_of(operand))),
       "a 'map' converts from one type to another");
}

void check_gemm_types(const NodeBuilder& builder) {
  const ElementType type = builder.type_of(0);
  if (is_integer(type)) refuse_type(builder, 0, "f16, bf16, f32, f64, c64 or c128");
  if (builder.type_of(1) != type)
    refuse_type(builder, 1, fmt::format("a 'b' of {}, like 'a'", to_string(type)));
  const bool may_widen = size_of(type) == 2;
  if (builder.type_of(2) != type && !(may_widen && builder.type_of(2) == ElementType::f32))
    refuse_type(builder, 2, fmt::format("a 'c' of {}{}", to_string(type), may_widen ? " or f32" : ""));
}

}  // namespace

void mark_operand_shapes(NodeBuilder& builder) {
  for (const plan::Operand& operand : builder.node().operands) {
    plan::Formula shaping = operand.reference.formula;
    // Every row has the same shape.
    if (std::ranges::none_of(operand.reference.subscripts(), &dsl::Subscript::is_range))
      shaping.cells = {operand.reference.base()};
    builder.plan().cells.mark(shaping, plan::in_fixed_field);
  }
}

void lower_gemm(NodeBuilder& builder, const dsl::GemmNode& gemm) {
  for (const dsl::Expr* matrix : {&gemm.a, &gemm.b, &gemm.c}) {
    const std::uint32_t rank = builder.reference(builder.operand(*matrix, matrix == &gemm.c)).rank;
    if (rank < 1 || rank > 3) {
      fail(matrix->position,
           fmt::format("gemm takes vectors, matrices and batches of matrices, but '{}' has {} axes",
                       matrix->text, rank));
    }
  }
  check_gemm_types(builder);
  mark_operand_shapes(builder);
  builder.set(plan::GemmWork{builder.use(gemm.alpha), builder.use(gemm.beta),
                             use_choice(builder, gemm.transpose_a), use_choice(builder, gemm.transpose_b)});
}

void lower_fft(NodeBuilder& builder, const dsl::FftNode& fft) {
  const ElementType from = builder.type_of(builder.operand(fft.from, false));
  const ElementType to = builder.type_of(builder.operand(fft.to, true));
  const ElementType real = part_type(from);
  if (real != ElementType::f32 && real != ElementType::f64) refuse_type(builder, 0, "f32, f64, c64 or c128");
  const ElementType complex = real == ElementType::f32 ? ElementType::c64 : ElementType::c128;
  if (to != complex && !(is_complex(from) && to == real)) {
    refuse_type(builder, 1,
                fmt::format("a 'to' of {}{} for a 'from' of {}", to_string(complex),
                            is_complex(from) ? fmt::format(" or {}", to_string(real)) : "", to_string(from)));
  }
  mark_operand_shapes(builder);
  builder.set(plan::FftWork{use_choice(builder, fft.inverse), use_choice(builder, fft.axes)});
}

}  // namespace hotgraph::lower
