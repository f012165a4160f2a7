#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "compiler/jit/compiled_module.hpp"
#include "compiler/jit/reflect/type_layout.hpp"

namespace hotgraph::jit {

struct Numbers {
  ElementType element{};
  std::uint32_t lanes = 1;
};

/// What a scalar, a CUDA vector or a complex number holds, from its name as the demangler spells it.
[[nodiscard]] std::optional<Numbers> numbers_in(std::string_view type);

/// The same names, and `bool`, with the size and alignment that CUDA gives them.
[[nodiscard]] std::optional<DataType> named_type(std::string_view type);

/// Reads the parameter types of a PTX or cubin kernel from its mangled name. A struct or an enum that is
/// passed by value stays `raw`, as does every parameter of an `extern "C"` kernel.
void add_mangled_types(KernelSignature& signature);

}  // namespace hotgraph::jit
