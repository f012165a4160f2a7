#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/nodes/support/node_builder.hpp"

namespace hotgraph::nodes {

/// Work for which a library picks the kernels, which are recorded into one child graph. The call that is live
/// is kept for as long as it does the same.
class LibraryWork : public ir::Work {
 public:
  void bind(const ir::Binding& binding) const override;

 private:
  /// Gives `NoWork` when there is nothing to compute. Throws `PipelineError` for shapes that do not fit.
  [[nodiscard]] virtual runtime::LibraryWork evaluate(const ir::Binding& binding) const = 0;
};

/// Notes that a library may pick other kernels when the shape of one of the node's operands changes.
void mark_operand_shapes(NodeBuilder& builder);

/// Throws a `PipelineError` that says what the node needs in place of the operand's type.
[[noreturn]] void refuse_type(const NodeBuilder& builder, std::uint32_t operand, std::string_view need);

/// Throws `PipelineError` when the two operands overlap.
void require_apart(const ir::Binding& binding, std::uint32_t source, std::uint32_t target);

/// False for a field that was left out.
[[nodiscard]] bool evaluate_flag(const ir::Binding& binding, const std::optional<ir::Formula>& flag);

/// `'x' has shape [2, 3]`.
[[nodiscard]] std::string shape_text(const ir::Binding& binding, std::uint32_t operand);

}  // namespace hotgraph::nodes
