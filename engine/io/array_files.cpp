#include "hotgraph/array_files.hpp"

#include <fmt/core.h>

#include <new>

#include "engine/io/elements.hpp"
#include "engine/io/format.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph {
namespace {

namespace fs = std::filesystem;

const io::Format& format_of(const fs::path& path, std::string_view action) {
  if (path.native().find('\0') != std::string::npos) {
    throw InputError(fmt::format("cannot {} '{}': its name holds a NUL character", action, path.c_str()));
  }
  std::string extension = path.extension().string();
  for (char& c : extension) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  for (const io::Format* format : {&io::npy_format, &io::png_format, &io::raw_format}) {
    if (format->extension == extension) return *format;
  }
  throw InputError(fmt::format("cannot {} '{}': a data file's name must end in .npy, .png or .bin", action,
                               path.string()));
}

std::string describe(ElementType type, const Shape& shape) {
  return fmt::format("{}{}", to_string(type), to_string(shape));
}

Array probe(const io::Format& format, io::InputFile& file, const ArrayLayout& expected) {
  Array found = format.probe(file, expected);
  if (expected.shape && *expected.shape != found.shape) {
    throw file.refusal(
        fmt::format("it has the shape {}, not {}", to_string(found.shape), to_string(*expected.shape)));
  }
  return found;
}

Array convert(const io::InputFile& file, const Array& array, ElementType type) {
  try {
    return io::convert_array(array, type);
  } catch (const InputError& error) {
    throw file.refusal(error.message());
  }
}

}  // namespace

Array load_array(const fs::path& path, const ArrayLayout& expected, std::string_view /*tensor*/) {
  const io::Format& format = format_of(path, "read");
  io::InputFile file(path);
  Array array = probe(format, file, expected);
  file.rewind();
  try {
    format.read(file, array);
    if (io::byte_count(array.type, array.shape) != array.bytes.size())
      throw file.refusal("it changed while it was read");
    if (expected.type && *expected.type != array.type) array = convert(file, array, *expected.type);
  } catch (const std::bad_alloc&) {
    throw file.refusal(fmt::format("{} does not fit in memory", describe(array.type, array.shape)));
  }
  return array;
}

ArrayLayout probe_array(const fs::path& path, const ArrayLayout& expected, std::string_view /*tensor*/) {
  const io::Format& format = format_of(path, "read");
  io::InputFile file(path);
  Array found = probe(format, file, expected);
  return {expected.type.value_or(found.type), std::move(found.shape)};
}

void check_savable(const fs::path& path, ElementType type, const Shape& shape) {
  const io::Format& format = format_of(path, "write");
  if (format.why_unwritable == nullptr) return;
  if (const auto cause = format.why_unwritable(type, shape)) {
    throw InputError(
        fmt::format("cannot write {} to '{}': {}", describe(type, shape), path.string(), *cause));
  }
}

void save_array(const fs::path& path, const Array& array) {
  check_savable(path, array.type, array.shape);
  if (io::byte_count(array.type, array.shape) != array.bytes.size()) {
    throw InputError(fmt::format("cannot write '{}': {} bytes do not make {}", path.string(),
                                 array.bytes.size(), describe(array.type, array.shape)));
  }
  format_of(path, "write").write(path, array);
}

void save_text(const fs::path& path, std::string_view text) { write_file(path, {text}); }

}  // namespace hotgraph
