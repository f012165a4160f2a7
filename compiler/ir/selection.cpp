#include "compiler/ir/selection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/support/diagnostics.hpp"

namespace hotgraph::ir {
namespace {

[[noreturn]] void refuse(const Reference& reference, const std::string& asked, std::size_t axis,
                         const Shape& shape) {
  const std::string& name = reference.formula.expr->names[reference.formula.expr->terms[reference.term].name];
  fail(reference.position(),
       fmt::format("'{}' is out of range: it asks for {}{}, and '{}' has shape {}", reference.text(), asked,
                   shape.size() > 1 ? fmt::format(" on axis {}", axis) : "", name, to_string(shape)),
       "subscripts count from 0, are never negative, and a range lo:hi needs lo <= hi");
}

/// Two boxes meet when they do along every axis; their corners are their first and last elements.
bool boxes_meet(const Selection& a, const Selection& b, const CellValue& frame) {
  const Selection all = select_all(frame.shape);
  for (std::size_t axis = 0; axis < frame.shape.size(); ++axis) {
    const auto coordinate = [&](std::int64_t element) {
      return (element - frame.offset) / all.strides[axis] % frame.shape[axis];
    };
    if (coordinate(a.offset + a.reach() - 1) < coordinate(b.offset) ||
        coordinate(b.offset + b.reach() - 1) < coordinate(a.offset)) {
      return false;
    }
  }
  return true;
}

struct SelectedBytes {
  Selection box;
  std::int64_t element_bytes;

  [[nodiscard]] std::int64_t begin() const { return box.offset * element_bytes; }
  [[nodiscard]] std::int64_t end() const { return (box.offset + box.reach()) * element_bytes; }
  [[nodiscard]] bool has_gaps() const { return box.reach() > box.count; }
};

/// For boxes of different shapes. It halves one with gaps until their ranges part, or neither has a gap.
bool has_byte_in(SelectedBytes a, SelectedBytes b) {
  if (a.end() <= b.begin() || b.end() <= a.begin()) return false;
  if (!a.has_gaps() || (b.has_gaps() && b.end() - b.begin() > a.end() - a.begin())) std::swap(a, b);
  if (!a.has_gaps()) return true;
  std::size_t axis = 0;
  while (a.box.extents[axis] == 1) ++axis;
  const std::int64_t extent = a.box.extents[axis];
  const auto part = [&](std::int64_t from, std::int64_t to) {
    SelectedBytes half = a;
    half.box.offset += from * a.box.strides[axis];
    half.box.extents[axis] = to - from;
    half.box.count = a.box.count / extent * (to - from);
    return half;
  };
  return has_byte_in(part(0, extent / 2), b) || has_byte_in(part(extent / 2, extent), b);
}

}  // namespace

std::int64_t Selection::reach() const {
  if (count == 0) return 0;
  std::int64_t last = 0;
  for (std::uint32_t axis = 0; axis < rank; ++axis) last += (extents[axis] - 1) * strides[axis];
  return last + 1;
}

std::optional<Selection> broadcast(const Selection& a, const Selection& b) {
  if (a.rank < b.rank) return broadcast(b, a);
  Selection joint{.rank = a.rank, .extents = a.extents, .strides = {}};
  for (std::uint32_t k = 1; k <= b.rank; ++k) {
    std::int64_t& extent = joint.extents[a.rank - k];
    const std::int64_t other = b.extents[b.rank - k];
    if (extent != other && extent != 1 && other != 1) return std::nullopt;
    if (extent == 1) extent = other;
  }
  // Unsigned, since the caller refuses a product that overflows only afterwards.
  std::uint64_t count = 1;
  for (const std::int64_t extent : joint.axes()) count *= static_cast<std::uint64_t>(extent);
  joint.count = static_cast<std::int64_t>(count);
  return joint;
}

Selection select_all(const Shape& shape, std::int64_t offset) {
  Selection all;
  all.offset = offset;
  all.rank = static_cast<std::uint32_t>(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    all.extents[axis] = shape[axis];
    all.strides[axis] = all.count;
    all.count *= shape[axis];
  }
  return all;
}

Selection select(const ValueGraph& values, const Reference& reference) {
  return select(values, reference, reference.subscripts());
}

Selection select(const ValueGraph& values, const Reference& reference,
                 std::span<const dsl::Subscript> subscripts) {
  const CellValue& base = values.value(reference.base());
  Selection part = select_all(base.shape, base.offset);
  if (subscripts.empty()) return part;
  const std::int64_t end = part.offset + part.count;

  const auto bound = [&](dsl::TermId term, std::int64_t otherwise) {
    return term == dsl::no_term ? otherwise : values.evaluate_int(reference.formula, term);
  };
  part.rank = 0;
  part.count = 1;
  for (std::size_t axis = 0; axis < base.shape.size(); ++axis) {
    const dsl::Subscript subscript =
        axis < subscripts.size() ? subscripts[axis] : dsl::Subscript{.is_range = true};
    const std::int64_t extent = base.shape[axis];
    const std::int64_t lo = bound(subscript.lo, 0);
    if (subscript.is_range) {
      const std::int64_t hi = bound(subscript.hi, extent);
      if (lo < 0 || hi < lo || hi > extent) refuse(reference, fmt::format("{}:{}", lo, hi), axis, base.shape);
      part.extents[part.rank] = hi - lo;
      part.count *= hi - lo;
    } else if (lo < 0 || lo >= extent) {
      refuse(reference, std::to_string(lo), axis, base.shape);
    }
    part.offset += lo * part.strides[axis];
    if (subscript.is_range) part.strides[part.rank++] = part.strides[axis];
  }
  // A kernel may take an empty slice as the end of a range, or look around it.
  part.offset = std::min(part.offset, end);
  return part;
}

bool overlap(const ValueGraph& values, const Reference& first, const Selection& a, const Reference& second,
             const Selection& b) {
  if (first.buffer != second.buffer || a.count == 0 || b.count == 0) return false;
  const Cell& frame = values[values.frame_of(first.base())];
  if (&frame == &values[values.frame_of(second.base())]) return boxes_meet(a, b, frame.value);
  return has_byte_in({a, static_cast<std::int64_t>(size_of(values.type_of(first)))},
                     {b, static_cast<std::int64_t>(size_of(values.type_of(second)))});
}

}  // namespace hotgraph::ir
