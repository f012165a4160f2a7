#pragma once

#include <string_view>

#include "compiler/jit/code.hpp"

namespace hotgraph::jit {

/// Unpacks the member of a fatbin that suits `architecture` best: the newest cubin that runs on it, or else
/// the newest PTX; among equals, `a` before `f` before neither. Throws `InputError` when there is none, or
/// the file is damaged.
[[nodiscard]] Code unpack_fatbin(std::string_view fatbin, int architecture);

}  // namespace hotgraph::jit
