#pragma once

#include <memory>

#include "hotgraph/error.hpp"
#include "runtime/api/backend.hpp"

namespace hotgraph::cpu {

/// The backend that interprets PTX on the host's cores.
[[nodiscard]] std::shared_ptr<runtime::Backend> open_backend(WarningHandler on_warning);

/// After a fault or a cancel, the queued launches, kernels and callbacks are dropped. Writes, and copies and
/// fills outside a graph, still happen, since those calls have already returned success.
[[nodiscard]] std::shared_ptr<runtime::Queue> make_queue(WarningHandler on_warning);

}  // namespace hotgraph::cpu
