#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/nodes/support/catalog.hpp"
#include "compiler/nodes/support/expander.hpp"
#include "compiler/passes/compile.hpp"
#include "compiler/passes/fuse.hpp"
#include "compiler/passes/instrument.hpp"

namespace hotgraph::passes {

/// Why a live graph cannot be updated to a plan, and has to be instantiated again.
struct RebuildReason {
  std::string node;
  std::string reason;
};

/// How `schedule` gives a plan's nodes the ops of the live graph.
enum class Placement : std::uint8_t {
  by_position,  ///< In the order in which they are written.
  by_identity,  ///< Each takes the ops that it had before it moved.
};

/// A pipeline on its way through the passes.
struct Compilation {
  // What goes in.
  const dsl::Edits& edits;
  const nodes::Overrides& overrides;
  nodes::ExpandOptions options;
  const nodes::Catalog& catalog;
  CodeStore& code;
  std::function<ir::Resources&()> resources{};  ///< Asked for by `bind`, once the plan is complete.
  std::optional<Instrumentation> instrumentation{};
  bool skips_fused_code{};  ///< For a check, which needs to know of fusions but does not run them.

  // For an update of a live graph.
  const ir::Plan* previous{};
  const runtime::OpGraph* live{};
  bool rereads_sources{};
  bool may_rebuild = true;
  /// Those that are yet to be ruled out, of which the first is in use. With none, it is a new graph.
  std::vector<Placement> placements{};
  std::optional<RebuildReason> rebuild_reason{};

  // What comes out.
  ir::Plan& plan;
  runtime::OpGraph ops{};  ///< From `bind` on.
  std::vector<ir::NodeId>
      bound_owners{};  ///< The nodes of `ops`, as they were scheduled when they were bound.
  FusedParts parts{};
  Diagnostics diagnostics{};

  Diagnostics reading_mistakes{diagnostics};  ///< What `diagnostics` starts as.
  std::size_t next_pass = 0;

  [[nodiscard]] bool is_fitted() const { return !placements.empty(); }
  /// Drops the plan and its mistakes, and has the passes start again from `expand`.
  void start_again();
  /// Rules out the placement in use, and has the passes start again from `schedule`.
  void reject_placement(std::optional<RebuildReason> reason);
};

}  // namespace hotgraph::passes
