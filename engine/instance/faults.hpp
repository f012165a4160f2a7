#pragma once

#include <optional>

#include "compiler/ir/plan.hpp"
#include "runtime/api/backend.hpp"

namespace hotgraph::detail {

/// What a generated kernel has left in the record, which it then clears. The host nodes that `queue` holds by
/// then stay skipped.
[[nodiscard]] std::optional<LaunchError> take_fault(const ir::Plan& plan, const runtime::Memory& record,
                                                    runtime::Queue& queue);

}  // namespace hotgraph::detail
