#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "hotgraph/array.hpp"

namespace hotgraph {

/// The type and shape to expect of a file. A `.bin` file needs `type`, and is 1-D unless `shape` is given.
struct ArrayLayout {
  std::optional<ElementType> type{};
  std::optional<Shape> shape{};
  std::shared_ptr<const StructType> structure{};  ///< As in `Array`. A `.npy` file then needs its members.
};

/// Reads a data file in the format that its extension names, and checks it against `expected`. Values of
/// another type are converted if they fit, and floats are rounded. `tensor` picks one array of a file that
/// holds several. Throws an `InputError` that names the file and the cause.
[[nodiscard]] Array load_array(const std::filesystem::path& path, const ArrayLayout& expected = {},
                               std::string_view tensor = {});

/// Returns the type and shape that `load_array` would give. It reads only the header of a file that has one.
[[nodiscard]] ArrayLayout probe_array(const std::filesystem::path& path, const ArrayLayout& expected = {},
                                      std::string_view tensor = {});

/// Throws `InputError` if the format that the path's extension names cannot hold such an array.
void check_savable(const std::filesystem::path& path, ElementType type, const Shape& shape);

/// Writes the file atomically, in the format that its extension names. Creates missing folders.
void save_array(const std::filesystem::path& path, const Array& array);
/// Writes a text file atomically, whatever its extension. Creates missing folders.
void save_text(const std::filesystem::path& path, std::string_view text);

}  // namespace hotgraph
