#include <fmt/core.h>

#include <array>
#include <csetjmp>
#include <cstdio>
// clang-format off: these need <cstdio>, and the second needs the first.
#include <jerror.h>
#include <jpeglib.h>
// clang-format on

#include "engine/io/format.hpp"

namespace hotgraph::io {
namespace {

/// libjpeg's state for one file, whose header it has read.
class JpegDecoder {
 public:
  explicit JpegDecoder(InputFile file) : file_(std::move(file)), bytes_(file_.read_text(file_.size())) {
    if (!bytes_.starts_with("\xFF\xD8")) {
      throw file_.refusal(bytes_.starts_with("\x89PNG") ? "it is a PNG image; rename it to .png"
                                                        : "it is not a JPEG image: it does not start as one");
    }
    state_.err = jpeg_std_error(&errors_);
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    state_.client_data = this;
    call([this] {
      jpeg_create_decompress(&state_);
      jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(bytes_.data()), bytes_.size());
      jpeg_read_header(&state_, TRUE);
    });
    if (state_.out_color_space != JCS_GRAYSCALE && state_.out_color_space != JCS_RGB)
      throw file_.refusal(
          "it is neither grey nor RGB; convert it with numpy.save('a.npy', PIL.Image.open(FILE))");
    // Huffman coding spends at least a bit on each block of 8 by 8 pixels.
    if (state_.arith_code == FALSE &&
        std::uint64_t{state_.image_width} * state_.image_height / 512 > bytes_.size()) {
      throw file_.refusal(fmt::format("it is truncated: {} bytes cannot hold {} by {} pixels", bytes_.size(),
                                      state_.image_width, state_.image_height));
    }
  }

  [[nodiscard]] Shape shape(const ArrayLayout& expected) const {
    return image_shape(state_.image_height, state_.image_width, state_.num_components, expected);
  }

  /// `promised` is the shape that the file had when it was opened.
  [[nodiscard]] std::vector<std::byte> decode(const Shape& promised) {
    if (shape({.shape = promised}) != promised) throw file_.refusal("it changed while it was read");
    const std::size_t row_bytes = std::size_t{state_.image_width} * state_.num_components;
    std::vector<std::byte> pixels;
    pixels.reserve(row_bytes * state_.image_height);
    call([this] { jpeg_start_decompress(&state_); });
    while (state_.output_scanline < state_.output_height) {
      pixels.resize(pixels.size() + row_bytes);
      auto* row = reinterpret_cast<JSAMPROW>(&pixels[pixels.size() - row_bytes]);
      call([&] { jpeg_read_scanlines(&state_, &row, 1); });
    }
    call([this] { jpeg_finish_decompress(&state_); });
    return pixels;
  }

 private:
  /// libjpeg leaves `calls` by `longjmp`, so they must make nothing that has a destructor.
  template <class Calls>
  void call(const Calls& calls) {
    if (setjmp(on_error_) != 0)
      throw file_.refusal(fmt::format("the JPEG cannot be decoded: {}", problem_.data()));
    calls();
  }

  static void on_error(j_common_ptr state) {
    auto& self = *static_cast<JpegDecoder*>(state->client_data);
    state->err->format_message(state, self.problem_.data());
    std::longjmp(self.on_error_, 1);
  }

  /// libjpeg only warns of a cut or corrupt file, and makes up the pixels.
  static void on_message(j_common_ptr state, int level) {
    const int code = state->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL)
      on_error(state);
  }

  InputFile file_;
  std::string bytes_;
  jpeg_error_mgr errors_{};
  jpeg_decompress_struct state_{};
  std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner_{&state_,
                                                                             jpeg_destroy_decompress};
  std::jmp_buf on_error_{};
  std::array<char, JMSG_LENGTH_MAX> problem_{};
};

StoredArray open_jpeg(InputFile file, const ArrayLayout& expected) {
  const Shape shape = JpegDecoder{file}.shape(expected);
  return {ElementType::u8, shape, std::move(file),
          [shape](InputFile whole) { return JpegDecoder{std::move(whole)}.decode(shape); }};
}

std::optional<std::string> jpeg_objection(ElementType /*type*/, const Shape& /*shape*/) {
  return "JPEG would change the pixels; save a .png file";
}

}  // namespace

const Format jpg_format{".jpg", open_jpeg, nullptr, jpeg_objection};
const Format jpeg_format{".jpeg", open_jpeg, nullptr, jpeg_objection};

}  // namespace hotgraph::io
