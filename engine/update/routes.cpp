#include "engine/update/routes.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "compiler/ir/binding.hpp"

namespace hotgraph::detail {
namespace {

/// Some tens of megabytes.
constexpr std::size_t most_entries = std::size_t{1} << 20;

Route make_route(const ir::Plan& plan, const ir::DirtySet& dirty) {
  using Meaning = std::tuple<std::string_view, const std::vector<ir::CellId>&, std::optional<ElementType>>;
  std::map<Meaning, std::uint32_t> numbers;
  Route route;
  const auto add_slot = [&](const ir::ScalarSlot& slot) {
    const auto [number, is_new] =
        numbers.try_emplace({slot.value.expr->text, slot.value.cells, slot.type}, route.numbers.size());
    route.slots.push_back({&slot, slot.offset, number->second});
    if (!is_new) return;
    route.numbers.push_back({static_cast<std::uint32_t>(slot.type ? size_of(*slot.type) : 1)});
    route.first_slots.push_back(route.slots.back());
  };
  for (const ir::NodeId id : plan.values.readers(dirty.cells)) {
    const ir::Node& node = plan.nodes[id];
    const auto first = static_cast<std::uint32_t>(route.slots.size());
    for (const ir::ScalarSlot& slot :
         node.work ? node.work->scalars_if_alone(dirty.cells) : std::span<const ir::ScalarSlot>{}) {
      if (slot.value.reads_any(dirty.cells)) add_slot(slot);
    }
    route.stops.push_back({id, node.first_op, first, static_cast<std::uint32_t>(route.slots.size()) - first});
  }
  return route;
}

}  // namespace

Route& Routes::find(const ir::Plan& plan, const ir::DirtySet& dirty) {
  if (const auto known = routes_.find(dirty.cells); known != routes_.end()) {
    for (Route::Number& number : known->second.numbers) number.is_known = false;
    return known->second;
  }
  if (entries_ > most_entries) clear();
  Route& route = routes_.emplace(dirty.cells, make_route(plan, dirty)).first->second;
  entries_ += dirty.cells.size() + route.stops.size() + route.slots.size();
  return route;
}

void Routes::clear() noexcept {
  routes_.clear();
  entries_ = 0;
}

void bind_scalars(const ir::Plan& plan, Route& route, const Route::Stop& stop, const runtime::Op& live,
                  std::vector<runtime::ArgumentChange>& changes) try {
  const std::byte* const held = std::get<runtime::KernelOp>(live.work).arguments.data();
  for (const Route::Slot& slot : std::span{route.slots}.subspan(stop.first_slot, stop.slot_count)) {
    Route::Number& number = route.numbers[slot.number];
    if (!std::exchange(number.is_known, true))
      ir::convert_scalar(plan.values, *slot.scalar, number.bytes.data());
    if (std::memcmp(number.bytes.data(), held + slot.offset, number.size) != 0)
      changes.push_back({stop.op, slot.offset, number.size, number.bytes});
  }
} catch (const PipelineError& error) {
  ir::rethrow_with_node(error, plan.nodes[stop.node]);
}

}  // namespace hotgraph::detail
