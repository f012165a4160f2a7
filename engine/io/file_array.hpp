#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/io/format.hpp"

namespace hotgraph::io {

/// An array that is still on disk, in files that it keeps open. Its calls throw `InputError`.
class FileArray {
 public:
  /// A run of the array's bytes.
  struct Piece {
    std::size_t offset{};
    std::size_t bytes{};
    std::size_t lane{};  ///< Below `most_lanes`. The pieces of one lane come one after another.
    std::function<void(std::span<std::byte>)> read{};  ///< Fills a span of `bytes` bytes.
  };
  /// About what it takes to fill PCIe 5 from the file cache.
  static constexpr std::size_t most_lanes = 8;
  static constexpr std::size_t piece_bytes = std::size_t{1} << 20;  ///< No piece is larger.

  /// The elements of `parts` one after another, converted to `type`.
  FileArray(ElementType type, Shape shape, std::vector<StoredArray> parts)
      : type_(type), shape_(std::move(shape)), parts_(std::move(parts)) {}

  [[nodiscard]] ElementType type() const { return type_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// The files that hold its bytes, each once.
  [[nodiscard]] std::vector<std::filesystem::path> files() const;

  [[nodiscard]] Array read() const;
  void read_into(std::span<std::byte> bytes) const;
  /// Calls `deliver` for every piece, from several threads. Only images, tables and reordered `.npy` data are
  /// held in memory meanwhile.
  void read_pieces(const std::function<void(const Piece&)>& deliver) const;

 private:
  void read_piece(const StoredArray& part, std::span<const std::byte> decoded, std::size_t first,
                  std::span<std::byte> to) const;
  [[nodiscard]] InputError too_large() const;

  ElementType type_;
  Shape shape_;
  std::vector<StoredArray> parts_;
};

/// Which arrays to take from a file that holds several. Other files ignore it.
struct TensorChoice {
  std::span<const std::string> names{};
  bool is_stacked{};  ///< Whether they lie along a new first axis. If not, there is at most one name.
  /// With no names, it is the array of this name, or else the only one.
  std::string_view preferred{};
};

/// Opens data files. It keeps archives open, so that each header is parsed once however many arrays are taken
/// from it, and all come from one version of the file. So it should last for one load. Not thread-safe.
class DataFiles {
 public:
  /// Reads only headers, of the formats that have them. Throws `InputError`, also for another shape than the
  /// one expected.
  [[nodiscard]] FileArray open(const std::filesystem::path& path, const ArrayLayout& expected,
                               const TensorChoice& tensors = {});

 private:
  [[nodiscard]] Archive& archive(const Format& format, const std::filesystem::path& path);

  std::map<std::filesystem::path, std::unique_ptr<Archive>> archives_;
};

}  // namespace hotgraph::io
