#include "compiler/passes/dependency_index.hpp"

#include <algorithm>

namespace hotgraph::passes {

DependencyIndex::DependencyIndex(const ir::Plan& plan) : plan_(plan), reachability_(plan), finder_(plan) {
  for (ir::NodeId id = 0; id < plan.nodes.size(); ++id) {
    if (plan.nodes[id].nesting == ir::Nesting::leaf) add(id);
  }
}

void DependencyIndex::add(ir::NodeId id) {
  for (const Access& access : finder_.accesses_of(plan_.nodes[id])) {
    ResourceUse& use = resources_[access.resource];
    const auto [slice, is_new] = use.numbers.try_emplace(access.rows, next_number_);
    if (is_new) use.slices.add(next_number_++, access.rows);
    for (Group* group : {&use.all, &groups_[slice->second]})
      (access.writes ? group->writers : group->readers).insert(user(id));
  }
}

void DependencyIndex::remove(ir::NodeId id, const Access& access) {
  ResourceUse& use = resources_[access.resource];
  const auto slice = use.numbers.find(access.rows);
  if (slice == use.numbers.end()) return;
  Group& own = groups_[slice->second];
  for (Group* group : {&use.all, &own}) (access.writes ? group->writers : group->readers).erase(user(id));
  if (!own.readers.empty() || !own.writers.empty()) return;
  use.slices.remove(slice->second, access.rows);
  groups_.erase(slice->second);
  use.numbers.erase(slice);
}

void DependencyIndex::replace(ir::NodeId id, const ir::Node& before) {
  ++edits_;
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
bool DependencyIndex::is_ordered(ir::NodeId id, const Users& users) const {
  const auto follows = [&](ir::NodeId later, ir::NodeId earlier) {
    const ir::Node& first = plan_.nodes[earlier];
    return reachability_.follows(plan_.nodes[later].first_op, first.first_op + first.op_count - 1);
  };
  for (auto start = users.begin(); start != users.end(); start = users.lower_bound({start->first + 1, 0})) {
    const std::uint32_t path = start->first;
    const auto own = users.lower_bound({path, id});
    const auto next = users.upper_bound({path, id});
    if (own != start && !follows(id, std::prev(own)->second)) return false;
    if (next != users.end() && next->first == path && !follows(next->second, id)) return false;
  }
  return true;
}

}  // namespace hotgraph::passes
