#pragma once

#include "compiler/effects/code.hpp"

namespace hotgraph::effects {

/// What an instruction of `function` asks of the handle that it takes. `where`, `writes` and `is_certain` are
/// left to the caller.
[[nodiscard]] HandleUse describe_handle_use(const Function& function, const Instruction& instruction);

}  // namespace hotgraph::effects
