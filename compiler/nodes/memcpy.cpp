#include <fmt/core.h>

#include "compiler/nodes/kinds.hpp"
#include "compiler/nodes/support/builtin_kernels.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

/// Copies operand 0 to operand 1.
struct CopyWork final : ir::Work {
  ir::KernelId region_kernel = ir::none;

  [[nodiscard]] std::string describe() const override {
    return region_kernel == ir::none ? "memcpy node" : "copy kernel";
  }
  [[nodiscard]] ir::SideEffects side_effects() const override { return {}; }
  [[nodiscard]] bool overwrites(const ir::Plan& /*plan*/, const ir::Node& node, std::uint32_t operand,
                                std::vector<ir::CellId>& /*cells*/) const override {
    return !node.operands[operand].reference.is_region;
  }

  void bind(const ir::Binding& binding) const override {
    const Region from = region_of(binding, 0);
    const Region to = region_of(binding, 1);
    const ir::Reference& source = binding.reference(0);
    const ir::Reference& target = binding.reference(1);
    if (from.selection.count != to.selection.count) {
      fail(target.position(),
           fmt::format("memcpy needs equal counts, but '{}' has {} elements and '{}' has {}", source.text(),
                       from.selection.count, target.text(), to.selection.count));
    }
    if (binding.enabled && binding.overlap(0, 1)) {
      fail(target.position(),
           fmt::format("memcpy cannot copy '{}' to '{}': they overlap", source.text(), target.text()),
           "copy through a second buffer");
    }
    if (region_kernel != ir::none)
      return launch_region_copy(binding.kernel(region_kernel), from, to, binding.ops[0]);
    binding.ops[0] = ir::copy_op(from.span(), from.memory->kind(), to.span(), to.memory->kind());
  }
};

struct MemcpyNode final : LeafNode {
  dsl::ExprPtr from;
  dsl::ExprPtr to;

  MemcpyNode(const dsl::Reader& reader, const dsl::Fields& fields)
      : from(fields.get("from", reader.as(dsl::Use::region))),
        to(fields.get("to", reader.as(dsl::Use::region))) {}

  [[nodiscard]] std::string label() const override { return fmt::format("{} -> {}", from->text, to->text); }

  void lower(NodeBuilder& builder) const override {
    const ElementType from_type = builder.type_of(builder.region(from, false));
    const ElementType to_type = builder.type_of(builder.region(to, true));
    if (from_type != to_type) {
      fail(to->position,
           fmt::format("memcpy needs one type, but '{}' holds {} and '{}' holds {}", from->text,
                       to_string(from_type), to->text, to_string(to_type)),
           fmt::format("'map: {} = {}' converts", to->text, from->text));
    }
    if (builder.struct_of(0) != nullptr && builder.struct_of(1) != nullptr &&
        !same_layout(builder.struct_of(0), builder.struct_of(1)))
      fail(to->position, fmt::format("memcpy needs one type, but '{}' and '{}' hold different structs",
                                     from->text, to->text));
    auto& work = builder.make<CopyWork>();
    if (!suits_memory_node(builder, 0) || !suits_memory_node(builder, 1))
      work.region_kernel = builder.plan().add_kernel(builtin_kernel(Builtin::copy_region));
  }
};

}  // namespace

dsl::NodeKind memcpy_kind() {
  return define_kind<MemcpyNode>(Role::light_work, dsl::node_fields("memcpy node", {"memcpy"}),
                                 dsl::FieldTable{"memcpy", {"from", "to"}, {}});
}

}  // namespace hotgraph::nodes
