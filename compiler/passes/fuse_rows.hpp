#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "compiler/ir/linear.hpp"
#include "compiler/nodes/support/generated.hpp"
#include "compiler/passes/fused_nodes.hpp"

namespace hotgraph::passes {

/// A fusion over rows that is being gathered: reductions along the last axis, maps over the same elements,
/// and maps over their results. After `add` has failed it is of no more use.
class RowGroup {
 public:
  /// An empty group for the rows of the first such reduction among `nodes`, if there is one.
  [[nodiscard]] static std::optional<RowGroup> start(const ir::Plan& plan, ir::Linearizer& linearizer,
                                                     std::span<const ir::NodeId> nodes);

  [[nodiscard]] bool add(ir::NodeId id);
  [[nodiscard]] const FusedNodes& fusion() const { return fusion_; }
  /// Maps alone do better in a fusion of the other sort.
  [[nodiscard]] bool reduces() const { return reduces_; }

 private:
  /// One way in which the fusion reaches a buffer.
  struct Access {
    const ir::Reference* reference{};
    std::uint32_t array = ir::none;  ///< `none` if it is not held in registers.
    bool is_per_row{};
    /// Whether its elements go one to one, and in order, with those of the statement or with the rows.
    bool is_paired{};
    bool is_written{};
    std::size_t first{};  ///< The statements that use it.
    std::size_t last{};
  };

  RowGroup(const ir::Plan& plan, ir::Linearizer& linearizer) : plan_(&plan), linearizer_(&linearizer) {}

  [[nodiscard]] bool add_operands(const ir::Node& node, const nodes::GeneratedWork& work);
  [[nodiscard]] std::optional<std::uint32_t> add_access(Access access, bool is_held);
  [[nodiscard]] std::size_t held_bytes() const;

  const ir::Plan* plan_;
  ir::Linearizer* linearizer_;
  ir::Linear rows_;
  ir::Linear length_;
  ir::Linear size_;
  FusedNodes fusion_;
  std::vector<Access> accesses_;
  bool reduces_ = false;
  bool may_fault_ = false;
  std::size_t inputs_ = 0;
  std::size_t terms_ = 0;
};

/// Whether the fusion that starts at op `first` runs with the values as they are, as `bind_fusion` will find.
/// One over rows needs all its nodes enabled, and rows that a block can hold.
[[nodiscard]] bool fusion_applies(const ir::Plan& plan, ir::OpIndex first, const ir::Fusion& fusion);

}  // namespace hotgraph::passes
