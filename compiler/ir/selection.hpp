#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "compiler/ir/value_graph.hpp"
#include "dsl/limits.hpp"

namespace hotgraph::ir {

inline constexpr std::size_t most_axes = dsl::limits::buffer_axes;

/// The elements that a reference means at present: a box within its buffer, counted in elements of the
/// reference's own type.
struct Selection {
  std::int64_t offset = 0;
  std::int64_t count = 1;
  std::uint32_t rank = 0;
  std::array<std::int64_t, most_axes> extents;
  std::array<std::int64_t, most_axes> strides;

  [[nodiscard]] Shape shape() const { return {extents.begin(), extents.begin() + rank}; }
  /// The same without allocating, which setting a param must not do.
  [[nodiscard]] std::span<const std::int64_t> axes() const { return {extents.data(), rank}; }
  /// From its first element to just past its last.
  [[nodiscard]] std::int64_t reach() const;
};

/// All of a buffer, or of a view that starts at `offset`.
[[nodiscard]] Selection select_all(const Shape& shape, std::int64_t offset = 0);

/// All of an array of NumPy's shape for the two together, or nothing. It has no strides.
[[nodiscard]] std::optional<Selection> broadcast(const Selection& a, const Selection& b);

/// Throws `PipelineError` for a subscript that is out of range.
[[nodiscard]] Selection select(const ValueGraph& values, const Reference& reference);
/// The same, with other subscripts of its formula.
[[nodiscard]] Selection select(const ValueGraph& values, const Reference& reference,
                               std::span<const dsl::Subscript> subscripts);

/// Whether the selection `a` of `first` and the selection `b` of `second` share a byte.
[[nodiscard]] bool overlap(const ValueGraph& values, const Reference& first, const Selection& a,
                           const Reference& second, const Selection& b);

}  // namespace hotgraph::ir
