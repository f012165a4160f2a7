#pragma once

#include <vector>

#include "compiler/lower/members.hpp"
#include "runtime/support/bytes.hpp"

namespace hotgraph::lower {

/// For a type whose members are unknown, since it comes without C++ source: lays the value out as C would a
/// struct of its typed scalars and pointers, with a nested struct for each list. Throws `PipelineError`
/// unless that has the size of `type`.
[[nodiscard]] std::vector<Leaf> lay_out_as_c(const dsl::Argument& value, const jit::DataType& type,
                                             const Destination& destination);

/// Rounds `offset` up to a multiple of `alignment`.
}  // namespace hotgraph::lower
