#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/jit/compiled_module.hpp"

// NVRTC has no API for types, but `nvrtcGetLoweredName` mangles any variable template that we name, and the
// mangled name spells out its template arguments. A probe is such a template, whose arguments describe the
// user's types.

namespace hotgraph::jit {

/// Declarations that must come before the user's source.
[[nodiscard]] std::string_view type_probe_header();

/// Name expressions that describe the kernel or variable whose address `address` gives.
[[nodiscard]] std::string kernel_probe(const std::string& address);
[[nodiscard]] std::string variable_probe(const std::string& address);
/// For a kernel whose whole description is longer than the 1,024 characters that the demangler takes.
[[nodiscard]] std::string parameter_probe(const std::string& address, std::size_t index);

/// Name expressions for a kernel whose first parameter points to the variable's type, or to the type of the
/// parameter or of what that points to. They put the type into the debug information.
[[nodiscard]] std::string variable_reflector(const std::string& address);
[[nodiscard]] std::string parameter_reflector(const std::string& address, std::size_t index);

/// Decodes the mangled names of probes, with spaces between them, into a kernel's parameters or one value of
/// a variable's element type. Nothing when they cannot be demangled.
[[nodiscard]] std::optional<std::vector<Parameter>> read_probes(std::string_view symbols);

/// The name of a kernel that every source unit has, whose first parameter points to `type`; or to `char`,
/// where `type` is incomplete.
[[nodiscard]] std::string struct_probe(const std::string& type);

}  // namespace hotgraph::jit
