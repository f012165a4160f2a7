#pragma once

#include "compiler/ir/binding.hpp"
#include "compiler/nodes/support/descriptor_forms.hpp"

namespace hotgraph::nodes {

/// Evaluates a `{tensor_map: ...}`. Throws `PipelineError` for what `cuTensorMapEncodeTiled` would refuse
/// without saying why.
[[nodiscard]] runtime::TensorMapRequest evaluate_tensor_map(const ir::Binding& binding,
                                                            const DescriptorSlot& slot);

}  // namespace hotgraph::nodes
