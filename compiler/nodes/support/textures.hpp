#pragma once

#include "compiler/ir/binding.hpp"
#include "compiler/nodes/support/descriptor_forms.hpp"
#include "compiler/nodes/support/texel_copies.hpp"

namespace hotgraph::nodes {

struct EvaluatedTexture {
  runtime::TextureRequest request{};  ///< It has the buffer's own memory where that will do.
  TexelPlaces places{};
};

/// Evaluates a `{texture: ...}` or a `{surface: ...}`, and holds it against the kernel's use of it. Throws
/// `PipelineError`.
[[nodiscard]] EvaluatedTexture evaluate_texture(const ir::Binding& binding, const DescriptorSlot& slot,
                                                bool must_copy);

}  // namespace hotgraph::nodes
