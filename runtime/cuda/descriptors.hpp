#pragma once

#include <memory>

#include "runtime/api/descriptors.hpp"
#include "runtime/cuda/context.hpp"

namespace hotgraph::cuda {

/// Needs `context` current.
[[nodiscard]] std::shared_ptr<const runtime::Descriptor> create_descriptor(
    const std::shared_ptr<Context>& context, const runtime::DescriptorRequest& request);

}  // namespace hotgraph::cuda
