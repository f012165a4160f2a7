#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/jit/nvrtc/nvrtc.hpp"
#include "compiler/jit/slice/declarations.hpp"

namespace hotgraph::jit::slice {

// What nvcc and the host's headers give device code, and NVRTC does not.

/// The `#define` lines that hold in every unit that nvcc compiles.
[[nodiscard]] std::string nvcc_macros(int gcc_version);
/// Those that a host header adds, as far as we know their values.
[[nodiscard]] std::string macros_of_host_header(std::string_view name);

/// Gives `code` the spellings that NVRTC takes, and returns the declarations that must come before it. Adds
/// the headers and options that these need to `program`.
[[nodiscard]] std::string prepare_for_nvrtc(TokenList& code, const std::vector<TokenList>& expressions,
                                            const std::vector<Declaration>& declarations, Program& program);

/// Makes `int64_t` a `long`, as it is for nvcc, in our headers and in those of the toolkit that declare it.
void use_host_integer_types(Program& program, const std::vector<std::filesystem::path>& toolkit);

}  // namespace hotgraph::jit::slice
