#include <fmt/core.h>

#include "compiler/nodes/kinds.hpp"
#include "compiler/nodes/support/library.hpp"
#include "hotgraph/array.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

using runtime::Fft;

Fft::Kind evaluate_kind(const ir::Binding& binding, const std::optional<ir::Formula>& flag) {
  const bool inverse = evaluate_flag(binding, flag);
  const bool to_real = !is_complex(binding.type(1));
  if (is_complex(binding.type(0)) && !to_real) return inverse ? Fft::Kind::inverse : Fft::Kind::forward;
  if (flag && inverse != to_real) {
    fail(flag->position(),
         to_real ? "an fft with a real 'to' is always inverse" : "an fft with a real 'from' is never inverse",
         "leave 'inverse' out, or make both buffers complex");
  }
  return to_real ? Fft::Kind::to_real : Fft::Kind::from_real;
}

std::int64_t evaluate_axes(const ir::Binding& binding, const std::optional<ir::Formula>& given) {
  const std::int64_t axes = given ? binding.plan.values.evaluate_int(*given) : 1;
  if (axes < 1 || axes > 3) fail(given->position(), fmt::format("'axes' must be 1, 2 or 3, not {}", axes));
  for (const std::uint32_t operand : {0U, 1U}) {
    if (binding.reference(operand).rank >= axes) continue;
    fail(given ? given->position() : binding.reference(operand).position(),
         fmt::format("fft transforms {} {}, but {}", axes, axes == 1 ? "axis" : "axes",
                     shape_text(binding, operand)));
  }
  return axes;
}

/// Transforms operand 0 into operand 1.
struct FftWork final : LibraryWork {
  std::optional<ir::Formula> inverse;
  std::optional<ir::Formula> axis_count;

  [[nodiscard]] std::string describe() const override { return "library call"; }
  [[nodiscard]] ir::SideEffects side_effects() const override { return {}; }
  [[nodiscard]] bool overwrites(const ir::Plan& /*plan*/, const ir::Node& /*node*/, std::uint32_t /*operand*/,
                                std::vector<ir::CellId>& /*cells*/) const override {
    return true;
  }

  [[nodiscard]] runtime::LibraryWork evaluate(const ir::Binding& binding) const override {
    const Fft::Kind kind = evaluate_kind(binding, inverse);
    const std::int64_t axes = evaluate_axes(binding, axis_count);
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
            .from = binding.span(0),
            .to = binding.span(1)};
    if (fft.from != fft.to) require_apart(binding, 0, 1);
    if (element_count(signal) == 0) return runtime::NoWork{};
    return fft;
  }
};

struct FftNode final : LeafNode {
  dsl::ExprPtr source;
  dsl::ExprPtr target;
  dsl::ExprPtr inverse;
  dsl::ExprPtr axes;

  FftNode(const dsl::Reader& reader, const dsl::Fields& fields)
      : source(fields.get("from", reader.as(dsl::Use::buffer))),
        target(fields.get("to", reader.as(dsl::Use::buffer))),
        inverse(fields.get("inverse", reader.as(dsl::Use::field))),
        axes(fields.get("axes", reader.as(dsl::Use::field))) {}

  void lower(NodeBuilder& builder) const override {
    const ElementType from = builder.type_of(builder.operand(source, false));
    const ElementType to = builder.type_of(builder.operand(target, true));
    const ElementType real = part_type(from);
    if (real != ElementType::f32 && real != ElementType::f64)
      refuse_type(builder, 0, "f32, f64, c64 or c128");
    const ElementType complex = real == ElementType::f32 ? ElementType::c64 : ElementType::c128;
    if (to != complex && !(is_complex(from) && to == real)) {
      refuse_type(
          builder, 1,
          fmt::format("a 'to' of {}{} for a 'from' of {}", to_string(complex),
                      is_complex(from) ? fmt::format(" or {}", to_string(real)) : "", to_string(from)));
    }
    mark_operand_shapes(builder);
    auto& work = builder.make<FftWork>();
    work.inverse = builder.use_fixed(inverse);
    work.axis_count = builder.use_fixed(axes);
  }
};

}  // namespace

dsl::NodeKind fft_kind() {
  return define_kind<FftNode>(Role::heavy_work, dsl::node_fields("fft node", {"fft"}),
                              dsl::FieldTable{"fft", {"from", "to"}, {"inverse", "axes"}});
}

}  // namespace hotgraph::nodes
