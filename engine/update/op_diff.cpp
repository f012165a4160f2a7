#include "engine/update/op_diff.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

namespace hotgraph::detail {

namespace {

/// Whether new values change nothing but some bytes of the stop's op. After a reload, a user's kernel may
/// stand where a fused one did.
bool takes_scalars(const Instance& live, const Route::Stop& stop) {
  return stop.slot_count != 0 && live.running()[stop.op].op.enabled &&
         (live.parts.empty() || !live.parts.contains(stop.op));
}

}  // namespace

NameList names_of(const ir::Plan& plan, const std::vector<ir::NodeId>& nodes) {
  std::vector<std::string> names;
  std::unordered_set<std::string_view> seen;
  for (const ir::NodeId id : nodes) {
    if (seen.insert(plan.nodes[id].path).second) names.push_back(plan.nodes[id].path);
  }
  return NameList{std::move(names)};
}

runtime::Op& OpDiff::ChangeList::add(ir::OpIndex index) {
  if (count_ == changes_.size()) changes_.emplace_back();
  changes_[count_].index = index;
  return changes_[count_++].op;
}

void OpDiff::ChangeList::clear() noexcept {
  for (runtime::OpChange& change : all()) ir::release(change.op);
  count_ = 0;
}

void OpDiff::offer(const Instance& live, ir::NodeId id, ir::OpIndex index, runtime::Op& op) {
  if (op == live.plain_op(index)) return;
  const bool is_chained = !live.parts.empty() && live.parts.contains(index);
  std::swap((is_chained ? parts_ : device_).add(index), op);
  if (is_chained) touch_chain(index);
  if (nodes_.empty() || nodes_.back() != id) nodes_.push_back(id);
  ++op_count_;
}

void OpDiff::rebind(Instance& live, ir::NodeId id) {
  optimizer_.settle(live);
  const ir::Node& node = live.plan.nodes[id];
  if (node_ops_.size() < node.op_count) node_ops_.resize(node.op_count);
  ir::bind_node(live.plan, node, live, std::span{node_ops_}.first(node.op_count),
                live.running().data() + node.first_op);
  for (std::uint32_t k = 0; k < node.op_count; ++k) offer(live, id, node.first_op + k, node_ops_[k]);
}

bool OpDiff::stage_broadcast(Instance& live, Route& route) {
  if (!route.broadcast || !optimizer_.is_current(*route.broadcast)) {
    std::vector<ArgumentPlace> places;
    std::vector<ir::NodeId> nodes;
    for (const Route::Stop& stop : route.stops) {
      for (const Route::Slot& slot : std::span{route.slots}.subspan(stop.first_slot, stop.slot_count))
        places.push_back({stop.op, slot.offset, slot.number});
      nodes.push_back(stop.node);
    }
    if (!std::ranges::all_of(route.stops, [&](const Route::Stop& stop) { return takes_scalars(live, stop); }))
      places.clear();
    route.broadcast = optimizer_.make_broadcast(std::move(places));
    route.names = names_of(live.plan, nodes);
  }
  if (!route.broadcast->optimized) return false;
  values_.resize(route.numbers.size());
  try {
    for (const Route::Slot& slot : route.first_slots) {
      values_[slot.number].size = route.numbers[slot.number].size;
      ir::convert_scalar(live.plan.values, *slot.scalar, values_[slot.number].bytes.data());
    }
  } catch (const PipelineError&) {
    // The longer way finds the same mistake, and names its node.
    return false;
  }
  // It also finds which nodes to report, if only some change.
  const std::optional<std::size_t> changes = optimizer_.count_changes(live, *route.broadcast, values_);
  if (changes != route.broadcast->optimized->size()) return changes == 0;
  broadcast_ = &route;
  op_count_ = route.stops.size();
  return true;
}

void OpDiff::rebind_readers(Instance& live, const ir::DirtySet& dirty) {
  const runtime::OpGraph& running = live.running();
  Route& route = routes_.find(live.plan, dirty);
  if (route.stops.empty() || (optimizer_.recipe() != nullptr && stage_broadcast(live, route))) return;
  optimizer_.settle(live);
  for (const Route::Stop& stop : route.stops) {
    if (!takes_scalars(live, stop)) {
      rebind(live, stop.node);
      continue;
    }
    const std::size_t count_before = arguments_.size();
    bind_scalars(live.plan, route, stop, running[stop.op].op, arguments_);
    if (arguments_.size() == count_before) continue;
    ++op_count_;
    nodes_.push_back(stop.node);
  }
}

void OpDiff::merge_chain(const Instance& live, Instance& next, ir::OpIndex first, ir::OpIndex end) {
  std::array<const runtime::Op*, codegen::most_fused_parts> ops{};
  for (ir::OpIndex op = first; op < end; ++op) ops[op - first] = &live.parts.at(op);
  const std::span changed = parts_.all();
  for (auto part = std::ranges::lower_bound(changed, first, {}, &runtime::OpChange::index);
       part != changed.end() && part->index < end; ++part)
    ops[part->index - first] = &part->op;

  static const runtime::Op idle;
  const auto stage = [&](ir::OpIndex index, const runtime::Op& op) {
    if (op != live.running()[index].op) device_.add(index) = op;
  };
  for (ir::OpIndex op = first; op < end;) {
    const auto fusion = next.plan.fusions.find(op);
    if (fusion == next.plan.fusions.end() ||
        !passes::bind_fusion(fusion->second, op, std::span{ops}.subspan(op - first), next, fused_)) {
      stage(op, *ops[op - first]);
      ++op;
      continue;
    }
    stage(op, fused_);
    while (++op < fusion->first + fusion->second.size()) stage(op, idle);
  }
}

std::optional<passes::RebuildReason> OpDiff::finish(const Instance& live, Instance& next) {
  if (device_.all().empty() && chained_.empty()) return std::nullopt;
  const auto find_refused = [&](ChangeList& changes) -> std::optional<passes::RebuildReason> {
    for (const runtime::OpChange& change : changes.all()) {
      if (auto reason = runtime::refuse_update(live.plain_op(change.index), change.op))
        return {{next.plan.nodes[next.plan.schedule.owners[change.index]].path, std::move(*reason)}};
    }
    return std::nullopt;
  };
  if (auto reason = find_refused(device_)) return reason;
  if (auto reason = find_refused(parts_)) return reason;
  if (next.plan.schedule.is_reordered) std::ranges::sort(parts_.all(), {}, &runtime::OpChange::index);
  std::ranges::sort(chained_);
  ir::OpIndex done = 0;
  for (const ir::OpIndex op : chained_) {
    if (op < done) continue;
    const auto [first, end] = passes::chain_of(next.plan.schedule, op);
    merge_chain(live, next, first, end);
    done = end;
  }
  return std::nullopt;
}

std::optional<runtime::Reinstantiation> OpDiff::apply(Instance& live) {
  if (broadcast_ != nullptr) {
    optimizer_.send(broadcast_->broadcast, values_);
    return std::nullopt;
  }
  const auto again = live.executable->update(device_.all(), arguments_);
  optimizer_.follow(live, device_.all(), arguments_);
  for (runtime::OpChange& change : parts_.all()) std::swap(live.parts.find(change.index)->second, change.op);
  return again;
}

NameList OpDiff::node_names(const ir::Plan& plan) {
  if (broadcast_ != nullptr) return broadcast_->names;
  if (nodes_.empty()) return {};
  Reported& reported = reported_[(nodes_.front() + 7 * nodes_.size()) % reported_.size()];
  if (reported.ids != nodes_) reported = {nodes_, names_of(plan, nodes_)};
  return reported.names;
}

void OpDiff::clear() noexcept {
  broadcast_ = nullptr;
  device_.clear();
  parts_.clear();
  std::ranges::for_each(node_ops_, ir::release);
  if (!chained_.empty()) ir::release(fused_);
  arguments_.clear();
  chained_.clear();
  nodes_.clear();
  op_count_ = 0;
}

}  // namespace hotgraph::detail
