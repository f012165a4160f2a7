#pragma once

#include <string>
#include <utility>
#include <vector>

#include "compiler/jit/compiled_module.hpp"
#include "compiler/jit/module_request.hpp"
#include "compiler/plan/plan.hpp"

// These throw `PipelineError`.

namespace hotgraph::lower {

/// The module's macros, with the text of their present values.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> evaluate_defines(const plan::Plan& plan,
                                                                                const plan::Module& module);

[[nodiscard]] jit::ModuleRequest module_request(const plan::Plan& plan, const plan::Module& module);
/// For a kernel that the engine wrote.
[[nodiscard]] jit::ModuleRequest module_request(const plan::Kernel& kernel);

/// How one entry of `constants` fills its variable.
struct ConstantLayout {
  std::string symbol;
  std::uint32_t bytes{};
  std::vector<plan::ScalarSlot> slots;
};

[[nodiscard]] std::vector<ConstantLayout> lower_constants(const plan::Module& module,
                                                          const jit::CompiledModule& compiled);

}  // namespace hotgraph::lower
