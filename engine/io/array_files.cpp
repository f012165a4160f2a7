#include "hotgraph/array_files.hpp"

#include <fmt/core.h>
#include <utility>

#include "engine/io/file_array.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph {
namespace {

namespace fs = std::filesystem;

io::FileArray open_array(const fs::path& path, const ArrayLayout& expected, std::string_view tensor) {
  if (!tensor.empty() && io::format_of(path, "read").open_archive == nullptr)
    throw InputError(fmt::format("cannot read tensor '{}' of '{}': it holds one array, with no name", tensor,
                                 path.string()));
  const std::string name{tensor};
  return io::DataFiles{}.open(path, expected, {.names = std::span{&name, tensor.empty() ? 0U : 1U}});
}

}  // namespace

Array load_array(const fs::path& path, const ArrayLayout& expected, std::string_view tensor) {
  Array array = open_array(path, expected, tensor).read();
  array.structure = expected.structure;
  return array;
}

ArrayLayout probe_array(const fs::path& path, const ArrayLayout& expected, std::string_view tensor) {
  const io::FileArray array = open_array(path, expected, tensor);
  return {array.type(), array.shape(), expected.structure};
}

void check_savable(const fs::path& path, ElementType type, const Shape& shape) {
  const io::Format& format = io::format_of(path, "write");
  if (format.why_unwritable == nullptr) return;
  if (const auto cause = format.why_unwritable(type, shape)) {
    throw InputError(
        fmt::format("cannot write {} to '{}': {}", io::describe(type, shape), path.string(), *cause));
  }
}

void save_array(const fs::path& path, const Array& array) {
  check_savable(path, array.type, array.shape);
  if (io::byte_count(array.type, array.shape) != array.bytes.size()) {
    throw InputError(fmt::format("cannot write '{}': {} bytes do not make {}", path.string(),
                                 array.bytes.size(), io::describe(array.type, array.shape)));
  }
  if (array.structure && (array.type != ElementType::u8 || array.shape.empty() ||
                          std::cmp_not_equal(array.shape.back(), array.structure->size))) {
    throw InputError(fmt::format("cannot write '{}': {} does not make structs of {} bytes", path.string(),
                                 io::describe(array.type, array.shape), array.structure->size));
  }
  io::format_of(path, "write").write(path, array);
}

void save_text(const fs::path& path, std::string_view text) { write_file(path, {text}); }

}  // namespace hotgraph
