#include "compiler/passes/dependency_index.hpp"

#include <algorithm>

namespace hotgraph::passes {
namespace {

ir::OpIndex last_op(const ir::Node& leaf) { return leaf.first_op + leaf.op_count - 1; }

}  // namespace

DependencyIndex::DependencyIndex(const ir::Plan& plan) : plan_(plan), reachability_(plan), finder_(plan) {
  for (ir::NodeId id = 0; id < plan.nodes.size(); ++id) {
    if (plan.nodes[id].nesting == ir::Nesting::leaf) add(id);
  }
}

std::array<DependencyIndex::Users::value_type, 2> DependencyIndex::entries_of(ir::NodeId id) const {
  const ir::Node& node = plan_.nodes[id];
  return {{{reachability_.path_of(node.first_op), id}, {reachability_.path_of(last_op(node)), id}}};
}

void DependencyIndex::add(ir::NodeId id) {
  for (const Access& access : finder_.accesses_of(plan_.nodes[id])) {
    ResourceUse& use = resources_[access.resource];
    const auto [slice, is_new] = use.numbers.try_emplace(access.rows, next_number_);
    if (is_new) use.slices.add(next_number_++, access.rows);
    for (Group* group : {&use.all, &groups_[slice->second]}) {
      for (const auto& entry : entries_of(id))
        (access.writes ? group->writers : group->readers).insert(entry);
    }
  }
}

void DependencyIndex::remove(ir::NodeId id, const Access& access) {
  ResourceUse& use = resources_[access.resource];
  const auto slice = use.numbers.find(access.rows);
  if (slice == use.numbers.end()) return;
  Group& own = groups_[slice->second];
  for (Group* group : {&use.all, &own}) {
    for (const auto& entry : entries_of(id)) (access.writes ? group->writers : group->readers).erase(entry);
  }
  if (!own.readers.empty() || !own.writers.empty()) return;
  use.slices.remove(slice->second, access.rows);
  groups_.erase(slice->second);
  use.numbers.erase(slice);
}

void DependencyIndex::replace(ir::NodeId id, const ir::Node& before) {
  ++edits_;
  renew_allowance();
  for (const Access& access : finder_.accesses_of(before)) remove(id, access);
  add(id);
}

bool DependencyIndex::is_ordered(ir::NodeId id, const ir::Node& before) {
  const ir::Node& node = plan_.nodes[id];
  // These change the edges of other nodes too.
  if (node.indirect != before.indirect || node.side_effects().barrier != before.side_effects().barrier)
    return false;
  const std::vector<Access> known = finder_.accesses_of(before);
  return std::ranges::all_of(finder_.accesses_of(node), [&](const Access& access) {
    return std::ranges::find(known, access) != known.end() || is_ordered(id, access);
  });
}

bool DependencyIndex::is_all_ordered() {
  renew_allowance();
  for (ir::NodeId id = 0; id < plan_.nodes.size(); ++id) {
    if (plan_.nodes[id].nesting != ir::Nesting::leaf) continue;
    for (const Access& access : finder_.accesses_of(plan_.nodes[id])) {
      if (!is_ordered(id, access)) return false;
    }
  }
  return true;
}

bool DependencyIndex::is_ordered(ir::NodeId id, const Access& access) {
  const auto is_ordered_with = [&](const Group& group) {
    return is_ordered(id, group.writers) && (!access.writes || is_ordered(id, group.readers));
  };
  ResourceUse& use = resources_[access.resource];
  // In a chain the first test settles it, however many slices there are; among parallel nodes the second
  // does.
  if (is_ordered_with(use.all)) return true;
  const auto met = use.slices.find(access.rows);
  return met && std::ranges::all_of(*met, [&](const HazardTracker::Conflict& slice) {
           return is_ordered_with(groups_.at(slice.with));
         });
}

// The nodes of a path run in order, so only the nearest on either side need be looked at.
bool DependencyIndex::is_ordered(ir::NodeId id, const Users& users) {
  const auto follows = [&](ir::NodeId later, ir::NodeId earlier) {
    return reachability_.steps() < most_steps_ &&
           reachability_.follows(plan_.nodes[later].first_op, last_op(plan_.nodes[earlier]));
  };
  const auto next_path = [&](Users::const_iterator start) {
    return users.lower_bound({start->first + 1, 0});
  };
  // The earlier nodes come first, since they share one search.
  for (auto start = users.begin(); start != users.end(); start = next_path(start)) {
    const auto own = users.lower_bound({start->first, id});
    if (own != start && !follows(id, std::prev(own)->second)) return false;
  }
  for (auto start = users.begin(); start != users.end(); start = next_path(start)) {
    const auto next = users.upper_bound({start->first, id});
    if (next != users.end() && next->first == start->first && !follows(next->second, id)) return false;
  }
  return true;
}

}  // namespace hotgraph::passes
