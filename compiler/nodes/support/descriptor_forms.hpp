#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/effects/effects.hpp"
#include "compiler/nodes/support/members.hpp"
#include "compiler/nodes/support/node_builder.hpp"
#include "runtime/api/descriptors.hpp"

// Reads the arguments `{texture: ...}`, `{surface: ...}` and `{tensor_map: ...}`. To the YAML reader they are
// maps like any other, which only the parameter's type tells from a struct.

namespace hotgraph::nodes {

/// One such argument, lowered. Its lists follow the buffer's axes, outermost first.
struct DescriptorSlot {
  effects::HandleKind kind{};
  std::uint32_t operand{};
  std::uint32_t offset{};
  std::string role{};
  Position position{};
  std::vector<effects::HandleUse> uses{};  ///< The kernel's, of that kind; none for machine code.
  bool may_have_unseen_uses{};

  bool is_linear{};
  bool reads_normalized{};
  std::vector<runtime::AddressMode> address{};  ///< One for each axis, one for all, or none.
  std::optional<ir::Formula> normalized{};
  std::optional<ir::Formula> channels{};
  std::optional<runtime::TextureGeometry> geometry{};  ///< From `used_by`.

  std::vector<ir::Formula> box{};
  std::optional<ir::Formula> swizzle{};
  std::optional<ir::Formula> l2_promotion{};
};

/// Nothing unless `value` is a map with one of those three keys.
[[nodiscard]] std::optional<effects::HandleKind> descriptor_form(const dsl::Argument& value);
/// The size of the parameter that takes it.
[[nodiscard]] std::uint32_t descriptor_bytes(effects::HandleKind kind);

/// Whether `value` is a descriptor for a parameter or member of that layout, and not the members of a struct.
/// Throws `PipelineError` if it is one that the type cannot take.
[[nodiscard]] bool is_descriptor_for(const dsl::Argument& value, const jit::TypeLayout& layout,
                                     const std::string& role);

/// Adds the buffer as an operand. `effects` is null for machine code. Throws `PipelineError`.
[[nodiscard]] DescriptorSlot lower_descriptor(NodeBuilder& builder, const Leaf& leaf,
                                              const effects::Effects* effects);

}  // namespace hotgraph::nodes
