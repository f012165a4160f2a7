#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "compiler/ir/plan.hpp"
#include "engine/optimize/optimizer.hpp"

namespace hotgraph::detail {

/// The nodes that read some cells. Where a kernel node has them in scalar arguments alone, a change of their
/// values is a change of those few bytes, and the rest of the node need not be bound again.
struct Route {
  struct Stop {
    ir::NodeId node{};
    runtime::OpIndex op{};
    std::uint32_t first_slot{};
    std::uint32_t slot_count{};  ///< 0 when the whole node has to be bound.
  };
  struct Slot {
    const ir::ScalarSlot* scalar{};
    std::uint32_t offset{};
    std::uint32_t number{};  ///< Slots with one expression and one type share it.
  };
  /// What the slots of one number hold in this update, once the first of them has been evaluated.
  struct Number {
    std::uint32_t size{};
    bool is_known{};
    decltype(runtime::ArgumentChange::bytes) bytes{};
  };

  std::vector<Stop> stops;  ///< Top to bottom.
  std::vector<Slot> slots;
  std::vector<Number> numbers;

  // For the optimized executable.
  std::shared_ptr<Broadcast> broadcast;
  std::vector<Slot> first_slots;  ///< By number.
  NameList names;                 ///< Of all stops.
};

/// Remembers the route of each set of changed cells. Clear it when a node is edited.
class Routes {
 public:
  /// Starts an update. The result lasts until the next call.
  [[nodiscard]] Route& find(const ir::Plan& plan, const ir::DirtySet& dirty);
  void clear() noexcept;

 private:
  std::map<std::vector<ir::CellId>, Route> routes_;
  std::size_t entries_ = 0;
};

/// Evaluates the slots of a stop, and appends those that differ from `live`, its enabled op. Throws
/// `PipelineError` as `bind_node` does.
void bind_scalars(const ir::Plan& plan, Route& route, const Route::Stop& stop, const runtime::Op& live,
                  std::vector<runtime::ArgumentChange>& changes);

}  // namespace hotgraph::detail
