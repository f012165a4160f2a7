#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/ir/plan.hpp"

namespace hotgraph::nodes {

/// How one entry of `constants` fills its variable.
struct ConstantLayout {
  std::string symbol;
  std::uint32_t bytes{};
  std::vector<ir::ScalarSlot> slots;
};

/// For a module that has compiled. Throws `PipelineError`.
[[nodiscard]] std::vector<ConstantLayout> lower_constants(const ir::Module& module);

}  // namespace hotgraph::nodes
