#include <fmt/core.h>

#include "engine/io/format.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::io {
namespace {

StoredArray open_raw(InputFile file, const ArrayLayout& expected) {
  if (!expected.type) throw file.refusal("a .bin file does not say what it holds; give the buffer a 'type'");
  const ElementType type = *expected.type;
  if (file.size() % size_of(type) != 0) {
    throw file.refusal(
        fmt::format("its {} bytes are not a whole number of {} elements", file.size(), to_string(type)));
  }
  const auto count = static_cast<std::int64_t>(file.size() / size_of(type));
  if (expected.shape && byte_count(type, *expected.shape) != file.size()) {
    throw file.refusal(fmt::format("it holds {} {} elements, which do not make the shape {}", count,
                                   to_string(type), to_string(*expected.shape)));
  }
  return {type, expected.shape.value_or(Shape{count}), std::move(file)};
}

void write_raw(const std::filesystem::path& path, const Array& array) {
  write_file(path, {as_text(array.bytes)});
}

}  // namespace

const Format raw_format{.suffix = ".bin", .open = open_raw, .write = write_raw};

}  // namespace hotgraph::io
