#pragma once

#include "compiler/passes/fuse.hpp"
#include "compiler/passes/optimization.hpp"
#include "hotgraph/reports.hpp"

namespace hotgraph::detail {

[[nodiscard]] Description describe(const ir::Plan& plan);

/// For `Description::fused`. `running` is what the device runs.
[[nodiscard]] std::vector<std::vector<std::string>> describe_fusions(const ir::Plan& plan,
                                                                     const passes::FusedParts& parts,
                                                                     const runtime::OpGraph& running,
                                                                     const merge::Recipe* recipe);
[[nodiscard]] std::vector<NotMerged> describe_refusals(
    const ir::Plan& plan, std::span<const passes::Optimization::Refusal> refusals);

}  // namespace hotgraph::detail
