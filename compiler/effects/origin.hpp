#pragma once

#include <bitset>
#include <cstddef>
#include <vector>

namespace hotgraph::effects {

inline constexpr std::size_t most_sources = 256;
/// Things that an address can start from, such as a kernel's parameters, by number.
using Sources = std::bitset<most_sources>;

/// Where a value may have come from, over all paths through a kernel. Pointer arithmetic stays inside an
/// object, so a sum with a pointer among its summands leads to that pointer's buffer, whatever else is added.
struct Origin {
  /// For each path that computes it, the sources that are added into it. An empty set is a value of unknown
  /// origin; no sets at all means that the analysis has not reached it yet.
  std::vector<Sources> sums{};
  Sources inputs{};       ///< All that it was computed from.
  Sources scrambled{};    ///< Summands that another term may cancel.
  bool may_be_null{};     ///< On some path it is 0 plus an offset, which addresses nothing.
  bool may_be_address{};  ///< 64 bits from a parameter or from memory, not scaled since.
  bool may_be_loaded{};   ///< The same, from global memory.

  [[nodiscard]] static Origin of(std::size_t source);
  /// A value that is no sum of sources.
  [[nodiscard]] static Origin computed(Sources inputs = {}, Sources scrambled = {});
  /// 64 bits from memory whose contents are not followed.
  [[nodiscard]] static Origin loaded();

  /// Adds the paths of `other`, and returns whether any was new.
  bool join(const Origin& other);
  /// Whether one of `sources` is a summand on every path.
  [[nodiscard]] bool always_has(Sources sources) const;

  friend Origin operator+(const Origin& left, const Origin& right);
};

}  // namespace hotgraph::effects
