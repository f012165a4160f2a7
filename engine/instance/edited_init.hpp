#pragma once

#include "compiler/ir/plan.hpp"

namespace hotgraph::detail {

/// Whether a buffer's `init` reads otherwise in `now` than in `before`, or a let that it uses does. With
/// `counts_values`, also whether a name that it uses has another value.
[[nodiscard]] bool is_init_edited(const ir::Plan& before, const ir::Buffer& was, const ir::Plan& now,
                                  const ir::Buffer& is, bool counts_values);

}  // namespace hotgraph::detail
