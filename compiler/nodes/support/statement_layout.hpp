#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/codegen/statements.hpp"
#include "compiler/ir/linear.hpp"
#include "compiler/ir/selection.hpp"

namespace hotgraph::nodes {

/// How the operands of a `map` or a `reduce` line up. The statement has a shape, to which some operands are
/// broadcast as in NumPy. The others have as many elements, and pair up with it in flat order.
struct StatementLayout {
  /// Neighbouring axes that an operand steps through as one. They are the statement's axes if the operand is
  /// broadcast, and else its own.
  struct Group {
    enum class Kind : std::uint8_t { advances, stays, either };  ///< `either` follows the params.

    std::uint32_t begin{};
    std::uint32_t end{};
    Kind kind{};
  };
  struct Operand {
    ir::Reference reference{};
    dsl::TermId term = dsl::no_term;  ///< Of a source, within the statement's value.
    bool is_broadcast{};
    std::vector<Group> groups{};  ///< From the last to the first. None if it lies at the flat index.
  };

  std::vector<Operand> operands{};  ///< The target, and then the sources.
  bool reduces{};                   ///< Then the target has no part in the statement's shape.
  std::uint32_t rank{};
  std::optional<std::uint32_t> axis{};
  codegen::Layout::Over over{};
  bool follows_values{};  ///< Whether other values of the params could have led to other pairings.
  /// Whether the node was disabled when such values decided, so that they may not be what its author meant.
  bool is_guessed{};

  /// Decides which operands are broadcast, and then finds their groups. `earlier`, if not null, is the layout
  /// that the same statement has in the live graph, whose decision stands. Throws `PipelineError`.
  void arrange(const ir::ValueGraph& values, ir::Linearizer& linearizer, const StatementLayout* earlier,
               bool is_enabled);

  /// The statement's extents for every value of the params. One is unknown if either of two may stretch.
  [[nodiscard]] std::vector<std::optional<ir::Linear>> extents(ir::Linearizer& linearizer) const;
  /// Its number of elements, likewise.
  [[nodiscard]] std::optional<ir::Linear> size(ir::Linearizer& linearizer) const;
  /// `row_length` is that of a kernel over rows, and nothing for any other kernel.
  [[nodiscard]] codegen::Layout for_code(ir::Linearizer& linearizer,
                                         const std::optional<ir::Linear>& row_length) const;
  [[nodiscard]] const Operand& operand(dsl::TermId term) const;

  /// The statement's present shape. Throws `PipelineError` if the operands do not fit it.
  [[nodiscard]] ir::Selection shape(const ir::ValueGraph& values) const;
};

}  // namespace hotgraph::nodes
