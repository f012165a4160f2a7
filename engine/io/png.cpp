#include <fmt/core.h>
#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <new>

#include "engine/io/format.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::io {
namespace {

constexpr std::int64_t longest_side = 1'000'000;
constexpr std::size_t signature_size = 8;
/// Pixels above this many times the file's size get memory only once the file has proved to hold them.
constexpr std::uint64_t trusted_compression = 64;

/// libpng's state for one file, with its errors turned into return values.
class Codec {
 public:
  enum class Direction : std::uint8_t { read, write };

  explicit Codec(Direction direction) : direction_(direction) {
    const auto create = direction == Direction::read ? png_create_read_struct : png_create_write_struct;
    png = create(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
    info = png_create_info_struct(png);
    if (info == nullptr) {
      destroy();
      throw std::bad_alloc();
    }
  }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() { destroy(); }

  /// libpng leaves `calls` by `longjmp`, so they must make nothing that has a destructor.
  template <class Calls>
  [[nodiscard]] bool attempt(const Calls& calls) {
    if (setjmp(png_jmpbuf(png)) != 0) return false;
    calls();
    return true;
  }
  [[nodiscard]] const char* problem() const { return problem_.data(); }

  png_structp png = nullptr;
  png_infop info = nullptr;

 private:
  static void on_error(png_structp state, png_const_charp message) {
    auto& problem = static_cast<Codec*>(png_get_error_ptr(state))->problem_;
    std::snprintf(problem.data(), problem.size(), "%s", message);
    png_longjmp(state, 1);
  }

  void destroy() {
    if (direction_ == Direction::write) return png_destroy_write_struct(&png, &info);
    png_destroy_read_struct(&png, &info, nullptr);
  }

  Direction direction_;
  std::array<char, 128> problem_{};
};

/// Expands palettes, low bit depths and transparency, and applies no gamma.
class Decoder {
 public:
  explicit Decoder(InputFile& file) : file_(file) {
    file.seek(0);
    std::array<png_byte, signature_size> signature{};
    if (!file.try_read(std::as_writable_bytes(std::span{signature})) ||
        png_sig_cmp(signature.data(), 0, signature.size()) != 0) {
      const bool jpeg = signature[0] == 0xFF && signature[1] == 0xD8;
      throw file.refusal(jpeg ? "it is a JPEG image; rename it to .jpg"
                              : "it is not a PNG image: it does not start as one");
    }
    call([this] { read_header(); });
    check_size();
    call([this] { choose_pixel_format(); });
  }

  [[nodiscard]] ElementType type() const {
    return png_get_bit_depth(png_, info_) == 16 ? ElementType::u16 : ElementType::u8;
  }
  [[nodiscard]] Shape shape(const ArrayLayout& expected) const {
    return image_shape(height(), width(), png_get_channels(png_, info_), expected);
  }
  [[nodiscard]] std::uint64_t pixel_bytes() const { return row_bytes() * height(); }

  /// With no `pixels`, it only checks them.
  void decode(std::span<std::byte> pixels = {}) {
    call([&] {
      auto* const first = reinterpret_cast<png_bytep>(pixels.data());
      for (int pass = 0; pass < passes_; ++pass) {
        for (std::uint32_t y = 0; y < height(); ++y) {
          png_read_row(png_, pixels.empty() ? nullptr : first + y * row_bytes(), nullptr);
        }
      }
      png_read_end(png_, nullptr);
    });
  }

 private:
  [[nodiscard]] std::uint32_t width() const { return png_get_image_width(png_, info_); }
  [[nodiscard]] std::uint32_t height() const { return png_get_image_height(png_, info_); }
  [[nodiscard]] std::uint64_t row_bytes() const { return png_get_rowbytes(png_, info_); }

  template <class Calls>
  void call(const Calls& calls) {
    if (!codec_.attempt(calls)) throw file_.refusal(fmt::format("the PNG is damaged: {}", codec_.problem()));
  }

  void read_header() {
    png_set_read_fn(png_, &file_, [](png_structp state, png_bytep data, std::size_t size) {
      auto& file = *static_cast<InputFile*>(png_get_io_ptr(state));
      if (!file.try_read(std::as_writable_bytes(std::span{data, size}))) png_error(state, "it is truncated");
    });
    png_set_sig_bytes(png_, signature_size);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Skips text and colour profiles, which can be large and never change the pixels.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png_, info_);
  }

  void check_size() const {
    const std::string claim = fmt::format("{} by {} pixels", width(), height());
    if (width() > longest_side || height() > longest_side) {
      throw file_.refusal(fmt::format("it has {}; the limit for a side is {}", claim, longest_side));
    }
    if (pixel_bytes() / best_deflate_ratio > file_.size()) {
      throw file_.refusal(fmt::format("it is truncated: {} bytes cannot hold {}", file_.size(), claim));
    }
  }

  void choose_pixel_format() {
    png_set_expand(png_);
    png_set_swap(png_);
    passes_ = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
  }

  InputFile& file_;
  Codec codec_{Codec::Direction::read};
  png_structp png_ = codec_.png;
  png_infop info_ = codec_.info;
  int passes_ = 0;
};

StoredArray open_png(InputFile file, const ArrayLayout& expected) {
  const Decoder header(file);
  return {header.type(), header.shape(expected), file, [promised = header.pixel_bytes()](InputFile whole) {
            if (promised / trusted_compression > whole.size()) Decoder(whole).decode();
            Decoder decoder(whole);
            if (decoder.pixel_bytes() != promised) throw whole.refusal("it changed while it was read");
            std::vector<std::byte> pixels(promised);
            decoder.decode(pixels);
            return pixels;
          }};
}

std::optional<std::string> png_objection(ElementType type, const Shape& shape) {
  if (type != ElementType::u8 && type != ElementType::u16) {
    return "a PNG holds u8 or u16 pixels; convert them with a 'map' node, or save a .npy file";
  }
  if (shape.size() != 2 && (shape.size() != 3 || shape[2] < 1 || shape[2] > 4)) {
    return "a PNG needs the shape [height, width] or [height, width, channels], with 1 to 4 channels";
  }
  if (std::min(shape[0], shape[1]) < 1 || std::max(shape[0], shape[1]) > longest_side) {
    return fmt::format("each side of a PNG has 1 to {} pixels", longest_side);
  }
  return std::nullopt;
}

void append_to_string(png_structp state, png_bytep data, std::size_t size) {
  try {
    static_cast<std::string*>(png_get_io_ptr(state))->append(data, data + size);
    return;
  } catch (const std::bad_alloc&) {
    // The jump must not start inside a handler.
  }
  png_error(state, "out of memory");
}

void encode(const Codec& codec, const Array& array, std::string& encoded) {
  constexpr std::array<int, 4> colour_types{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                            PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  const auto height = static_cast<std::uint32_t>(array.shape[0]);
  const auto width = static_cast<std::uint32_t>(array.shape[1]);
  const std::int64_t channels = array.shape.size() == 3 ? array.shape[2] : 1;
  png_set_write_fn(codec.png, &encoded, append_to_string, [](png_structp) {});
  png_set_IHDR(codec.png, codec.info, width, height, static_cast<int>(8 * size_of(array.type)),
               colour_types[channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
               PNG_FILTER_TYPE_DEFAULT);
  png_write_info(codec.png, codec.info);
  png_set_swap(codec.png);
  const std::size_t row_bytes = array.bytes.size() / height;
  for (std::size_t at = 0; at < array.bytes.size(); at += row_bytes) {
    png_write_row(codec.png, reinterpret_cast<png_const_bytep>(&array.bytes[at]));
  }
  png_write_end(codec.png, nullptr);
}

void write_png(const std::filesystem::path& path, const Array& array) {
  std::string encoded;
  Codec codec(Codec::Direction::write);
  if (!codec.attempt([&] { encode(codec, array, encoded); })) {
    throw Error(fmt::format("cannot write '{}': {}", path.string(), codec.problem()));
  }
  write_file(path, {encoded});
}

}  // namespace

const Format png_format{".png", open_png, nullptr, png_objection, write_png};

}  // namespace hotgraph::io
