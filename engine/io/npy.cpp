#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "engine/io/elements.hpp"
#include "engine/io/format.hpp"
#include "engine/io/npy_header.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longest_header = std::size_t{1} << 20U;
constexpr std::size_t data_alignment = 64;

std::string read_header_text(InputFile& file) {
  const std::string start = file.read_text(std::min<std::uint64_t>(magic.size(), file.size()));
  if (start.starts_with("PK")) {
    throw file.refusal("it is a .npz archive; save one of its arrays with numpy.save");
  }
  if (start != magic) throw file.refusal("it is not a .npy file: it does not start as one");

  const std::string version = file.read_text(2);
  const int major = static_cast<unsigned char>(version[0]);
  if (major < 1 || major > 3) {
    throw file.refusal(fmt::format("it has .npy format version {}; versions 1 to 3 are supported", major));
  }
  std::uint32_t length = 0;
  file.read(std::as_writable_bytes(std::span{&length, 1}).first(major == 1 ? 2 : 4));
  if (length > longest_header) {
    throw file.refusal(fmt::format("its header claims {} bytes; the limit is {}", length, longest_header));
  }
  return file.read_text(length);
}

void check_size(const InputFile& file, const NpyHeader& header) {
  const std::string content = fmt::format("{}{}", to_string(header.type), to_string(header.shape));
  const auto needed = byte_count(header.type, header.shape);
  if (!needed) throw file.refusal(fmt::format("its header claims {}, which is too large", content));
  if (*needed == file.remaining()) return;
  throw file.refusal(fmt::format("it is {}: {} takes {} bytes, and it has {} after its header",
                                 *needed > file.remaining() ? "truncated" : "too long", content, *needed,
                                 file.remaining()));
}

NpyHeader read_header(InputFile& file) {
  const std::string text = read_header_text(file);
  NpyHeader header;
  try {
    header = parse_npy_header(text);
  } catch (const InputError& error) {
    throw file.refusal(error.message());
  }
  check_size(file, header);
  return header;
}

void swap_byte_order(std::span<std::byte> bytes, std::size_t width) {
  for (std::size_t at = 0; at < bytes.size(); at += width) std::ranges::reverse(bytes.subspan(at, width));
}

std::vector<std::byte> to_row_major(std::span<const std::byte> columns, Shape shape, std::size_t width) {
  // Without its axes of one element, the walk below takes fewer than two steps an element.
  std::erase(shape, 1);
  std::vector<std::size_t> strides;
  std::size_t stride = width;
  for (const std::int64_t extent : shape) {
    strides.push_back(stride);
    stride *= static_cast<std::size_t>(extent);
  }

  std::vector<std::byte> rows(columns.size());
  Shape index(shape.size());
  std::size_t from = 0;
  for (std::size_t to = 0; to < rows.size(); to += width) {
    std::memcpy(&rows[to], &columns[from], width);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= strides[axis] * static_cast<std::size_t>(shape[axis]);
      index[axis] = 0;
    }
  }
  return rows;
}

Array probe_npy(InputFile& file, const ArrayLayout& expected) {
  const NpyHeader header = read_header(file);
  Array array{header.type, header.shape};
  // A pipeline's scalars are buffers of one element.
  if (header.shape.empty() && expected.shape != header.shape) array.shape = {1};
  return array;
}

void read_npy(InputFile& file, Array& array) {
  const NpyHeader header = read_header(file);
  array.bytes.resize(file.remaining());
  file.read(array.bytes);
  if (header.big_endian) swap_byte_order(array.bytes, size_of(part_type(header.type)));
  if (header.fortran_order) array.bytes = to_row_major(array.bytes, header.shape, size_of(header.type));
}

void write_npy(const std::filesystem::path& path, const Array& array) {
  constexpr std::string_view version{"\x01\x00", 2};
  std::string header = format_npy_header(array.type, array.shape);
  const std::size_t unpadded = magic.size() + version.size() + sizeof(std::uint16_t) + header.size() + 1;
  header.append((data_alignment - unpadded % data_alignment) % data_alignment, ' ').push_back('\n');
  const auto length = static_cast<std::uint16_t>(header.size());

  const bool widen = array.type == ElementType::bf16;
  const Array widened = widen ? convert_array(array, ElementType::f32) : Array{};
  write_file(path, {magic, version, as_text(std::as_bytes(std::span{&length, 1})), header,
                    as_text(widen ? widened.bytes : array.bytes)});
}

std::optional<std::string> npy_objection(ElementType /*type*/, const Shape& shape) {
  constexpr std::size_t most_axes = 32;
  if (shape.size() <= most_axes) return std::nullopt;
  return fmt::format("a .npy file holds at most {} axes", most_axes);
}

}  // namespace

const Format npy_format{".npy", probe_npy, read_npy, npy_objection, write_npy};

}  // namespace hotgraph::io
