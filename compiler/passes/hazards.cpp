#include "compiler/passes/hazards.hpp"

#include <algorithm>
#include <utility>

namespace hotgraph::passes {
namespace {

using Number = ir::Linear::Number;

constexpr std::size_t most_families = 64;
constexpr std::size_t most_visits = 256;

Number common_divisor(Number a, Number b) {
  while (b != 0) a = std::exchange(b, a % b);
  return a < 0 ? -a : a;
}

/// Whether `amount` is at least 0 whenever `known` is.
bool follows_from(const ir::Linear& amount, const ir::Linear& known) {
  if (amount.is_constant()) return amount.constant >= 0;
  if (known.is_constant()) return false;
  const Number have = amount.coefficient(known.terms.front().first);
  const Number each = known.terms.front().second;
  if (have % each != 0 || have / each <= 0 || have / each >= Number{1} << 60) return false;
  const ir::Linear rest = amount.plus(known, -(have / each));
  return rest.is_constant() && rest.constant >= 0;
}

/// Whether `own`, a valid slice, lies apart from rows that are a whole number of `unit`s long. Those may span
/// slices of disabled nodes, which can be out of range, so that nothing is known of where they start.
bool disjoint(const ir::Rows& own, const ir::Rows& other, const ir::Linear& unit) {
  const auto is_gap = [&](const ir::Linear& gap) {
    return follows_from(gap, own.lo) || follows_from(gap, own.hi.plus(own.lo, -1)) || follows_from(gap, unit);
  };
  return is_gap(other.lo.plus(own.hi, -1)) || is_gap(own.lo.plus(other.hi, -1));
}

}  // namespace

/// One access, placed in its family, with what it has met so far.
struct HazardTracker::Probe {
  bool writes{};
  std::optional<ir::Rows> rows{};
  ir::Linear base{};
  ir::Linear unit{1};
  Number begin = 0;
  Number end = 1;
  std::size_t visits = 0;
  std::vector<Conflict> conflicts{};

  void place() {
    const ir::Linear length = rows->hi.plus(rows->lo, -1);
    Number steps = length.constant;
    if (!length.is_constant()) {
      for (const auto& term : length.terms) steps = common_divisor(steps, term.second);
      unit = length;
      unit.constant /= steps;
      for (auto& term : unit.terms) term.second /= steps;
      const Number have = rows->lo.coefficient(unit.terms.front().first);
      begin = have / unit.terms.front().second;
    } else {
      begin = rows->lo.constant;
    }
    base = rows->lo.plus(unit, -begin);
    end = begin + std::max<Number>(steps, 0);
  }

  [[nodiscard]] bool belongs_to(const Family& family) const {
    return family.is_everything == !rows && family.base == base && family.unit == unit;
  }

  void meet(ir::NodeId node, bool it_writes) {
    using enum ir::EdgeReason;
    conflicts.push_back(
        {node, !it_writes ? write_after_read : (writes ? write_after_write : read_after_write)});
  }
};

void HazardTracker::search(Family& family, bool among_writers, Probe& probe) {
  Entries& entries = among_writers ? family.writers : family.readers;
  if (entries.empty()) return;
  const bool is_own = probe.belongs_to(family);
  const auto apart = [&](Number begin, Number end) {
    if (is_own) return end <= probe.begin || probe.end <= begin;
    return probe.rows && !family.is_everything &&
           disjoint(*probe.rows, {family.base.plus(family.unit, begin), family.base.plus(family.unit, end)},
                    family.unit);
  };
  if (!is_own && apart(entries.begin()->first, entries.rbegin()->first + family.longest)) return;

  auto entry = is_own ? entries.upper_bound(probe.begin - family.longest) : entries.begin();
  while (entry != entries.end() && (!is_own || entry->first < probe.end)) {
    const bool meets = !apart(entry->first, entry->second.end);
    if (meets) probe.meet(entry->second.node, among_writers);
    // What a write covers need not be remembered: whoever meets it later meets the write too.
    const bool covered =
        !probe.rows || (is_own && probe.begin <= entry->first && entry->second.end <= probe.end);
    if (meets && probe.writes && covered) {
      entry = entries.erase(entry);
    } else {
      ++entry;
      if (++probe.visits > most_visits) return;
    }
  }
}

void HazardTracker::gather(Probe& probe) {
  for (const Family& family : families_) {
    for (const Entries* entries : {&family.writers, &family.readers}) {
      for (const auto& entry : *entries)
        probe.conflicts.push_back({entry.second.node, ir::EdgeReason::gathered});
    }
  }
  families_.clear();
  probe = {.writes = true, .conflicts = std::move(probe.conflicts)};
}

std::vector<HazardTracker::Conflict> HazardTracker::access(ir::NodeId node, bool writes,
                                                           const std::optional<ir::Rows>& rows) {
  Probe probe{.writes = writes, .rows = rows};
  if (rows) probe.place();
  if (probe.begin == probe.end) return {};

  for (Family& family : families_) {
    search(family, true, probe);
    if (writes) search(family, false, probe);
  }
  std::erase_if(families_,
                [](const Family& family) { return family.readers.empty() && family.writers.empty(); });
  if (probe.visits > most_visits || families_.size() > most_families) gather(probe);

  insert(node, probe);
  return std::move(probe.conflicts);
}

void HazardTracker::insert(ir::NodeId node, const Probe& probe) {
  auto own = std::ranges::find_if(families_, [&](const Family& family) { return probe.belongs_to(family); });
  if (own == families_.end()) own = families_.insert(own, {!probe.rows, probe.base, probe.unit});
  own->longest = std::max(own->longest, probe.end - probe.begin);
  (probe.writes ? own->writers : own->readers).emplace(probe.begin, Entry{node, probe.end});
}

void HazardTracker::add(std::uint32_t number, const std::optional<ir::Rows>& rows) {
  Probe probe{.writes = true, .rows = families_.size() < most_families ? rows : std::nullopt};
  if (probe.rows) probe.place();
  if (probe.begin != probe.end) insert(number, probe);
}

void HazardTracker::remove(std::uint32_t number, const std::optional<ir::Rows>& rows) {
  Probe probe{.rows = rows};
  if (rows) probe.place();
  for (Family& family : families_) {
    if (!family.is_everything && !probe.belongs_to(family)) continue;
    const auto [first, end] = family.writers.equal_range(family.is_everything ? 0 : probe.begin);
    const auto found =
        std::find_if(first, end, [&](const auto& entry) { return entry.second.node == number; });
    if (found != end) family.writers.erase(found);
  }
  std::erase_if(families_, [](const Family& family) { return family.writers.empty(); });
}

std::optional<std::vector<HazardTracker::Conflict>> HazardTracker::find(const std::optional<ir::Rows>& rows) {
  Probe probe{.rows = rows};
  if (rows) probe.place();
  if (probe.begin == probe.end) return probe.conflicts;
  for (Family& family : families_) search(family, true, probe);
  if (probe.visits > most_visits) return std::nullopt;
  return std::move(probe.conflicts);
}

}  // namespace hotgraph::passes
