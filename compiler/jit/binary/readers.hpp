#pragma once

#include <string_view>
#include <vector>

#include "compiler/jit/architecture.hpp"
#include "compiler/jit/compiled_unit.hpp"
#include "compiler/jit/kernel_compiler.hpp"

// Readers of device code that is already compiled: PTX, cubins and fatbins.
namespace hotgraph::jit {

struct CodeContents {
  Architecture architecture{};
  bool is_relocatable{};  ///< A cubin compiled with `-rdc`, which must be linked before it can be loaded.
  std::vector<Symbol> symbols{};
};

/// These throw `InputError` for malformed input. The instructions of PTX are not checked.
[[nodiscard]] CodeContents read_ptx(std::string_view text);
[[nodiscard]] CodeContents read_cubin(std::string_view cubin);

/// What the assembler made of one kernel.
struct MachineCode {
  std::string_view instructions{};
  std::uint32_t registers{};    ///< Of a thread.
  std::uint32_t stack_bytes{};  ///< Its local arrays and spilled registers.
};

/// The result points into `cubin`. Throws `InputError` when that has no such kernel.
[[nodiscard]] MachineCode read_machine_code(std::string_view cubin, std::string_view kernel);

/// Unpacks the member of a fatbin that suits `architecture` best: the newest cubin that runs on it, or else
/// the newest PTX; among equals, `sm_100a` before `sm_100f` before `sm_100`. Throws `InputError` when there
/// is none, or the file is damaged.
[[nodiscard]] Code unpack_fatbin(std::string_view fatbin, int architecture);

/// Whether the unit is a `.ptx`, `.cubin` or `.fatbin` file.
[[nodiscard]] bool is_precompiled(const UnitRequest& request);

/// Reads such a file. Throws `PipelineError` when it is damaged or does not suit the target.
[[nodiscard]] CompiledUnit read_precompiled_unit(const ModuleRequest& module, const UnitRequest& request,
                                                 const Target& target);

/// Fills in the symbols of a unit that has only its code, and finds the module's kernels and variables among
/// them.
void read_names_of(const ModuleRequest& module, const Target& target, CompiledUnit& unit);

}  // namespace hotgraph::jit
