#pragma once

#include <vector>

#include "compiler/effects/code.hpp"

namespace hotgraph::effects {

/// An access that may reach global memory, with the parameters that its address may be computed from.
struct TracedAccess {
  const Function* function{};
  std::size_t instruction{};
  MemoryOperand memory{};
  std::vector<ParameterRange> inputs{};
};

struct Provenance {
  std::vector<TracedAccess> accesses{};
  std::vector<Dereference> dereferences{};
  std::vector<ParameterRange> escaping{};
  std::vector<ParameterRange> with_escaping_entries{};
  std::vector<ParameterRange> with_written_entries{};
  bool writes_variables{};
  std::vector<HandleUse> handles{};
};

/// Traces each address in `kernel`, and in all that it calls, back to where it came from. It ignores the
/// order of instructions and merges the calls of one function, so it may find too much but never too little.
/// Throws `Unreadable`.
[[nodiscard]] Provenance trace_pointers(Code& code, const Function& kernel);

}  // namespace hotgraph::effects
