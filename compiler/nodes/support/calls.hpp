#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/nodes/support/node_builder.hpp"

// What `host` and `capture` nodes share.

namespace hotgraph::nodes {

/// A call of the embedding program's code, with its arguments checked against the signature.
struct LoweredCall {
  struct Argument {
    ir::Formula formula{};
    std::uint32_t operand = ir::none;  ///< `none` for a scalar.
    std::optional<ElementType> type{};

    [[nodiscard]] CallArgument evaluate_scalar(const ir::Binding& binding) const;
    /// `seen` is the memory in which the callee finds the buffer.
    [[nodiscard]] CallArgument evaluate_buffer(const ir::Binding& binding, const runtime::Span& seen) const;
  };

  std::string name{};
  Callable callable{};
  std::vector<Argument> args{};
};

/// Finds the host callback or the capture function, and adds its buffers to the node's operands. Throws
/// `PipelineError`.
[[nodiscard]] LoweredCall lower_call(NodeBuilder& builder, const dsl::Name& name,
                                     const std::vector<dsl::ExprPtr>& args, bool is_capture);

}  // namespace hotgraph::nodes
