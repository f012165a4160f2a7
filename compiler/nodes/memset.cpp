#include <fmt/core.h>

#include "compiler/nodes/kinds.hpp"
#include "compiler/nodes/support/builtin_kernels.hpp"
#include "hotgraph/array.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

FillPattern evaluate_pattern(const ir::Binding& binding, const std::vector<ir::Formula>& parts) {
  FillPattern pattern{};
  if (!binding.enabled) return pattern;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const Value value = binding.plan.values.evaluate(parts[part]);
    if (!store_element(part_type(binding.type(0)), value, reinterpret_cast<std::byte*>(&pattern[part]))) {
      fail(parts[part].position(), fmt::format("{} does not fit '{}', which holds {}", to_string(value),
                                               binding.reference(0).text(), to_string(binding.type(0))));
    }
  }
  if (!is_complex(binding.type(0))) pattern[1] = pattern[0];
  return pattern;
}

/// Fills operand 0.
struct FillWork final : ir::Work {
  std::vector<ir::Formula> value;
  ir::KernelId region_kernel = ir::none;

  [[nodiscard]] std::string describe() const override {
    return region_kernel == ir::none ? "memset node" : "fill kernel";
  }
  [[nodiscard]] ir::SideEffects side_effects() const override { return {}; }
  [[nodiscard]] bool overwrites(const ir::Plan& /*plan*/, const ir::Node& node, std::uint32_t operand,
                                std::vector<ir::CellId>& /*cells*/) const override {
    return !node.operands[operand].reference.is_region;
  }

  void bind(const ir::Binding& binding) const override {
    const Region to = region_of(binding, 0);
    const FillPattern pattern = evaluate_pattern(binding, value);
    if (region_kernel != ir::none)
      return launch_region_fill(binding.kernel(region_kernel), to, pattern, binding.ops[0]);
    runtime::FillOp fill{to.memory->kind()};
    if (to.selection.count > 0)
      fill = {fill.kind, to.span(), static_cast<std::uint32_t>(pattern[0]),
              static_cast<std::uint32_t>(size_of(to.type))};
    binding.ops[0] = {std::move(fill), to.selection.count > 0};
  }
};

struct MemsetNode final : LeafNode {
  dsl::ExprPtr to;
  std::vector<dsl::ExprPtr> value;  ///< One, or `[re, im]`; none for zeros.

  MemsetNode(const dsl::Reader& reader, const dsl::Fields& fields)
      : to(fields.get("to", reader.as(dsl::Use::region))) {
    fields.visit("value", [&](const dsl::Tree& given) {
      if (given.kind == dsl::Tree::Kind::list && given.items.size() != 2) {
        report_mismatch(reader.reporter, given, "one value, or [re, im]");
      } else {
        value = reader.axes(given, dsl::Use::field, 2);
      }
    });
  }

  [[nodiscard]] std::string label() const override { return to->text; }

  void lower(NodeBuilder& builder) const override {
    const ElementType type = builder.type_of(builder.region(to, true));
    if (value.size() > 1 && !is_complex(type))
      fail(value[1]->position,
           fmt::format("'{}' holds {}, which has no imaginary part", to->text, to_string(type)));
    auto& work = builder.make<FillWork>();
    work.value = builder.use(value);
    if (!suits_memory_node(builder, 0) || size_of(type) > 4)
      work.region_kernel = builder.plan().add_kernel(builtin_kernel(Builtin::fill_region));
  }
};

}  // namespace

dsl::NodeKind memset_kind() {
  return define_kind<MemsetNode>(Role::light_work, dsl::node_fields("memset node", {"memset"}),
                                 dsl::FieldTable{"memset", {"to"}, {"value"}});
}

}  // namespace hotgraph::nodes
