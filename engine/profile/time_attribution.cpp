#include "engine/profile/time_attribution.hpp"

#include <algorithm>
#include <numeric>

namespace hotgraph::detail {
namespace {

using runtime::OpIndex;

/// How often the launch came to the list that a node is in.
std::uint64_t visits(const ir::Plan& plan, const ir::Node& node, const std::vector<OpTime>& times) {
  for (ir::NodeId outer = node.parent; outer != ir::none; outer = plan.nodes[outer].parent) {
    if (plan.nodes[outer].nesting == ir::Nesting::child) return times[plan.nodes[outer].first_op].calls;
  }
  return 1;
}

}  // namespace

double typical(std::vector<double> samples, const Profile& profile) {
  samples.resize(profile.launches);
  if (profile.launches_differ)
    return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
  std::ranges::sort(samples);
  return std::midpoint(samples[(samples.size() - 1) / 2], samples[samples.size() / 2]);
}

TimeAttribution::TimeAttribution(Profile& profile)
    : profile_(profile), runners_(profile.description.nodes.size()) {
  for (const NodeInfo& node : profile.description.nodes) numbers_.emplace(node.id, numbers_.size());
  profile.nodes.resize(numbers_.size());
}

const std::size_t* TimeAttribution::parent_of(std::size_t node) const {
  const auto parent = numbers_.find(profile_.description.nodes[node].parent);
  return parent == numbers_.end() ? nullptr : &parent->second;
}

std::vector<std::uint64_t> TimeAttribution::count_calls(const Instance& instance,
                                                        const std::vector<OpTime>& times) {
  const ir::Plan& plan = instance.plan;
  const runtime::OpGraph& ops = instance.running();
  owners_.clear();
  for (const runtime::OpNode& op : ops) owners_.push_back(numbers_.at(op.name));
  std::vector<bool> is_claimed(ops.size());
  std::vector<std::uint64_t> calls(numbers_.size());
  for (const ir::Node& node : plan.nodes) {
    const std::size_t number = numbers_.at(node.path);
    if (node.is_helper) {
      if (node.op_count > 0 && instance.plain_op(node.first_op).enabled && times[node.first_op].calls > 0)
        runners_[number].insert(instance.runner_of(node.first_op));
      continue;
    }
    bool runs = node.nesting != ir::Nesting::leaf && plan.is_enabled(node);
    for (OpIndex op = node.first_op; op < node.first_op + node.op_count; ++op) {
      if (!instance.plain_op(op).enabled || times[op].calls == 0) continue;
      runs = true;
      const OpIndex runner = instance.runner_of(op);
      if (!is_claimed[runner]) owners_[runner] = number;
      is_claimed[runner] = true;
      if (owners_[runner] != number)
        profile_.nodes[number].fused_into = profile_.description.nodes[owners_[runner]].id;
      runners_[number].insert(runner);
    }
    if (runs) calls[number] += visits(plan, node, times);
  }
  return calls;
}

void TimeAttribution::add_launch(const Instance& instance, const std::vector<OpTime>& times) {
  const std::vector<std::uint64_t> calls = count_calls(instance, times);
  std::vector<double> spent(calls.size());
  for (OpIndex op = 0; op < times.size(); ++op) {
    if (times[op].time > 0) samples_[{op, owners_[op]}].push_back(times[op].time);
    spent[owners_[op]] += times[op].time;
  }
  for (std::size_t number = calls.size(); number-- > 0;) {
    if (const std::size_t* parent = parent_of(number)) spent[*parent] += spent[number];
    NodeProfile& node = profile_.nodes[number];
    node.calls += static_cast<double>(calls[number]);
    node.least = first_calls_ ? std::min(node.least, spent[number]) : spent[number];
    node.most = std::max(node.most, spent[number]);
  }
  if (!first_calls_) first_calls_ = calls;
  profile_.launches_differ = profile_.launches_differ || calls != *first_calls_;
}

void TimeAttribution::finish(const runtime::OpGraph& ops, std::vector<TimeSpan> spans) {
  std::vector<double> op_times(ops.size());
  for (const auto& [key, samples] : samples_) {
    const auto [op, owner] = key;
    const double time = typical(samples, profile_);
    op_times[op] += time;
    profile_.nodes[owner].own_time += time;
    profile_.work_time += time;
  }
  const CriticalPath path = find_critical_path(ops, op_times);
  profile_.critical_time = path.time;
  for (std::size_t number = runners_.size(); number-- > 0;) {
    NodeProfile& node = profile_.nodes[number];
    node.calls /= static_cast<double>(profile_.launches);
    node.time += node.own_time;
    node.critical |= std::ranges::any_of(runners_[number], [&](OpIndex op) { return path.holds[op]; });
    if (const std::size_t* parent = parent_of(number)) {
      profile_.nodes[*parent].time += node.time;
      profile_.nodes[*parent].critical |= node.critical;
    }
  }
  for (TimeSpan& span : spans) span.node = owners_[span.node];
  profile_.timeline = std::move(spans);
}

}  // namespace hotgraph::detail
