#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/jit/nvrtc/nvrtc.hpp"
#include "compiler/jit/settings.hpp"
#include "compiler/jit/toolchain.hpp"

namespace hotgraph::jit {

/// Those of a module's options that can reach the assembler.
[[nodiscard]] std::vector<std::string> assembler_options(const Settings& settings);

/// The options among `options` that can reach the assembler.
[[nodiscard]] std::vector<std::string> assembler_options(const std::vector<std::string>& options);

/// A program from which NVRTC makes the cubin of `ptx`, as `assemble_ptx` describes.
[[nodiscard]] std::optional<Program> assembly_program(std::string_view ptx, const Program& like);

/// Assembles PTX in the form that NVRTC writes, for the architecture and with the options of `like`. Returns
/// the cubin, or nothing where that cannot be done. Uses the disk cache.
[[nodiscard]] std::optional<std::string> assemble_ptx(std::string_view ptx, const Program& like,
                                                      Toolchain& toolchain);

}  // namespace hotgraph::jit
