#pragma once

#include "compiler/jit/compiled_module.hpp"

namespace hotgraph::jit {

/// Gives the raw parameters of a PTX or binary kernel the types that its mangled name spells. A struct or an
/// enum that is passed by value stays raw, as does everything of an `extern "C"` kernel.
void add_mangled_types(KernelSignature& signature);

}  // namespace hotgraph::jit
