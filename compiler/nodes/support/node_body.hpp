#pragma once

#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "compiler/ir/binding.hpp"
#include "dsl/read/reader.hpp"

namespace hotgraph::nodes {

using Role = dsl::NodeKind::Role;

class ControlFlowBuilder;
class Expander;
class NodeBuilder;
struct CopySite;
struct Site;

/// A node as it was read. A class for a kind derives from `LeafNode` or `ContainerNode`, and has a
/// constructor that takes a `dsl::Reader` and the `dsl::Fields` to read.
class NodeBody : public dsl::NodeBody {
 public:
  /// The label in drawings and in `NodeInfo::detail`. When it is empty, they show the value of the kind key.
  [[nodiscard]] virtual std::string label() const { return {}; }
  /// May add what follows from the fields to the result of `current_fields`.
  virtual void add_derived_fields(const ir::Plan& /*plan*/, const ir::Node& /*node*/,
                                  dsl::Tree& /*fields*/) const {}
};

/// A node that does work of its own.
class LeafNode : public NodeBody {
 public:
  /// Names the node's operands and gives it its `ir::Work`. Throws `PipelineError` for types that do not
  /// suit.
  virtual void lower(NodeBuilder& builder) const = 0;
};

/// A node that holds other nodes. Both calls throw `PipelineError`.
class ContainerNode : public NodeBody {
 public:
  /// Opens the node `id`, and adds the nodes inside it to the plan as they are written.
  virtual void expand(Expander& expander, ir::NodeId id, const Site& site) const = 0;
  /// Adds what CUDA runs for the expanded node `written` inside its copy, `site.parent`.
  virtual void lower(ControlFlowBuilder& builder, ir::NodeId written, const CopySite& site) const = 0;
};

/// `operation` has the keys of the map under the kind key, if that holds one.
template <std::derived_from<NodeBody> Body>
[[nodiscard]] dsl::NodeKind define_kind(Role role, dsl::FieldTable fields,
                                        std::optional<dsl::FieldTable> operation = {}) {
  static_assert(std::is_constructible_v<Body, const dsl::Reader&, const dsl::Fields&>,
                "a kind of node needs a constructor from a Reader and Fields, and every pure virtual member");
  return {role, fields, operation, [](const dsl::Reader& reader, const dsl::Fields& given) {
            return std::shared_ptr<const dsl::NodeBody>{std::make_shared<const Body>(reader, given)};
          }};
}

/// The node's keys, with each expression that the host can evaluate replaced by its present value. The node
/// need not be lowered.
[[nodiscard]] dsl::Tree current_fields(const ir::Plan& plan, const ir::Node& node);

}  // namespace hotgraph::nodes
