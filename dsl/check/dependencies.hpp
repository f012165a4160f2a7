#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace hotgraph::dsl {

/// For each item, the items that it uses.
using Dependencies = std::vector<std::vector<std::size_t>>;
/// Items that each use the next; the last uses the first.
using Cycle = std::vector<std::size_t>;

struct DependencyOrder {
  std::vector<std::size_t> order{};    ///< Every item, after those that it uses wherever cycles allow.
  std::vector<Cycle> cycles{};         ///< Enough to report: they share no item.
  std::vector<std::size_t> closers{};  ///< At least one item of every cycle.
};

/// Takes linear time and no recursion, however long the chains are.
[[nodiscard]] DependencyOrder order_dependencies(const Dependencies& uses);

/// For each item, whether it is among `seeds` or uses one of them, directly or not.
[[nodiscard]] std::vector<bool> find_dependents(const Dependencies& uses,
                                                const std::vector<std::size_t>& seeds);

/// `a -> b -> a`.
[[nodiscard]] std::string spell_cycle(const Cycle& cycle,
                                      const std::function<std::string(std::size_t)>& name_of);

}  // namespace hotgraph::dsl
