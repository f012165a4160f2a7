#pragma once

#include <string>
#include <vector>

#include "compiler/jit/compiled_unit.hpp"
#include "compiler/jit/module_request.hpp"
#include "compiler/jit/reflect/identifier_index.hpp"
#include "compiler/jit/reflect/names.hpp"

namespace hotgraph::jit {

/// A kernel or variable name that is passed to NVRTC with `nvrtcAddNameExpression`, to learn its mangled name
/// and its type.
struct NameQuery {
  bool is_kernel{};
  std::string requested{};
  Name name{};
  std::size_t separate_parameters{};  ///< How many to probe one by one; 0 for one probe of them all.

  /// The name expressions that give its symbol and its type.
  [[nodiscard]] std::string address() const;
  [[nodiscard]] std::vector<std::string> probes() const;
};

struct LoweredName {
  std::string symbol{};
  std::string probe_symbols{};  ///< With spaces between them.
  std::string error{};          ///< NVRTC's message, when it rejected the query.
};

/// Whether `error` is NVRTC's generic follow-up. It explains an unknown identifier only the first time that
/// it meets it.
[[nodiscard]] bool gives_no_cause(const std::string& error);

/// Queries for those requested names that appear in the unit's source, in a fixed order.
[[nodiscard]] std::vector<NameQuery> first_queries(const ModuleRequest& module,
                                                   const IdentifierIndex& identifiers);

/// After a first compile, adds or changes queries: for a kernel whose name is not in the source, for the one
/// kernel among a name's overloads, or to split a signature that is too long to demangle. Returns whether a
/// second compile is needed.
bool refine_queries(std::vector<NameQuery>& queries, const ModuleRequest& module, const CompiledUnit& unit);

/// Records the result of a query in the unit's `kernels`, `variables` or `unusable`. A name that the unit
/// does not declare is ignored.
void record_lowered_name(const NameQuery& query, const LoweredName& lowered, CompiledUnit& unit);

}  // namespace hotgraph::jit
