#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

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

}  // namespace hotgraph::jit
