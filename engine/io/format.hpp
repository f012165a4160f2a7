#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "hotgraph/array_files.hpp"
#include "hotgraph/error.hpp"

namespace hotgraph::io {

/// A regular file that is read from the front. Its size is known before anything is allocated for it.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t remaining() const { return size_ - position_; }

  /// Returns false when the file ends first, or cannot be read.
  [[nodiscard]] bool try_read(std::span<std::byte> bytes);
  /// These throw instead.
  void read(std::span<std::byte> bytes);
  [[nodiscard]] std::string read_text(std::size_t length);
  void rewind();

  /// An error that names the file.
  [[nodiscard]] InputError refusal(std::string_view cause) const;

 private:
  std::filesystem::path path_;
  std::ifstream stream_;
  std::uint64_t size_ = 0;
  std::uint64_t position_ = 0;
};

static_assert(std::endian::native == std::endian::little, "like CUDA, the file formats assume it");

/// One kind of data file.
struct Format {
  std::string_view extension;
  /// The type and shape that the file holds, with no bytes yet. It has checked that the file is large enough
  /// for them. `expected` decides only what the file leaves open.
  Array (*probe)(InputFile& file, const ArrayLayout& expected);
  /// Fills the bytes of what `probe` gave. The file is at its start.
  void (*read)(InputFile& file, Array& array);
  /// Why the format cannot hold such an array, or nothing. Null when it holds them all.
  std::optional<std::string> (*why_unwritable)(ElementType type, const Shape& shape);
  void (*write)(const std::filesystem::path& path, const Array& array);
};

extern const Format npy_format;
extern const Format png_format;
extern const Format raw_format;

/// Nothing when an extent is negative or the size passes 2^63 - 1.
[[nodiscard]] inline std::optional<std::uint64_t> byte_count(ElementType type, const Shape& shape) {
  auto bytes = static_cast<std::int64_t>(size_of(type));
  bool empty = false;
  bool overflow = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) return std::nullopt;
    empty |= extent == 0;
    overflow |= __builtin_mul_overflow(bytes, extent, &bytes);
  }
  if (overflow && !empty) return std::nullopt;
  return empty ? 0 : bytes;
}

[[nodiscard]] inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace hotgraph::io
