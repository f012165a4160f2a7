#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "hotgraph/array.hpp"

namespace hotgraph::io {

/// The shortest text that reads back as the element: `3`, `0.1`, `1+2j`.
[[nodiscard]] std::string format_element(ElementType type, const std::byte* element);

/// Gives `to` the values of `from` in another type, with floats rounded to the nearest. They are the elements
/// from `first` on of an array of that shape. Throws an `InputError` that gives the first value that is out
/// of range, or would lose a fraction or an imaginary part, and its place.
void convert_elements(ElementType from_type, std::span<const std::byte> from, ElementType to_type,
                      std::span<std::byte> to, const Shape& shape, std::size_t first);
/// The same for a whole array.
[[nodiscard]] Array convert_array(const Array& array, ElementType type);

}  // namespace hotgraph::io
