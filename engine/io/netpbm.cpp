// PGM and PPM images: a magic number, the width, the height and the largest sample as text, then the samples
// as text or in binary. libnetpbm is not used, because it ends the process at a damaged file.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "engine/io/format.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::io {
namespace {

constexpr std::string_view netpbm_space = " \t\n\v\f\r";

/// Whole numbers between white space and comments.
class NetpbmText {
 public:
  NetpbmText(const InputFile& file, std::string_view text) : file_(file), rest_(text) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }

  void skip_comment() {
    if (rest_.starts_with('#')) rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
  }

  void skip_space() {
    do {
      skip_comment();
      rest_.remove_prefix(std::min(rest_.find_first_not_of(netpbm_space), rest_.size()));
    } while (rest_.starts_with('#'));
  }

  std::uint32_t number(std::string_view what) {
    skip_space();
    if (rest_.empty()) throw file_.refusal("it is truncated");
    const std::string_view word = rest_.substr(0, rest_.find_first_of("# \t\n\v\f\r"));
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc{} || end != word.data() + word.size())
      throw file_.refusal(fmt::format("it has '{}' for {}", excerpt(word), what));
    rest_.remove_prefix(word.size());
    return value;
  }

 private:
  const InputFile& file_;
  std::string_view rest_;
};

struct NetpbmHeader {
  bool is_plain{};
  std::uint32_t channels{};
  std::uint32_t width{};
  std::uint32_t height{};
  std::uint32_t largest{};

  [[nodiscard]] ElementType type() const { return largest > 255 ? ElementType::u16 : ElementType::u8; }
  [[nodiscard]] std::uint64_t pixels() const { return std::uint64_t{width} * height; }
};

/// Leaves the file at the samples.
NetpbmHeader read_netpbm_header(InputFile& file) {
  constexpr std::uint64_t longest = 1 << 16;
  const std::string start = file.read_text(std::min(file.size(), longest));
  if (start.size() < 2 || start[0] != 'P' ||
      std::string_view{"2356"}.find(start[1]) == std::string_view::npos)
    throw file.refusal("it is not a PGM or PPM image: it does not start with P2, P3, P5 or P6");
  NetpbmText text{file, std::string_view{start}.substr(2)};
  const NetpbmHeader header{.is_plain = start[1] < '5',
                            .channels = start[1] == '3' || start[1] == '6' ? 3U : 1U,
                            .width = text.number("its width"),
                            .height = text.number("its height"),
                            .largest = text.number("its largest sample")};
  if (header.largest < 1 || header.largest > 65535)
    throw file.refusal(fmt::format("its largest sample is {}, and must be 1 to 65535", header.largest));
  text.skip_comment();
  if (text.rest().empty()) throw file.refusal("it is truncated");

  // One character ends the header. CRLF is two, if the size shows that the LF is no sample.
  const std::uint64_t at = start.size() - text.rest().size() + 1;
  const std::uint64_t least_each = header.channels * (header.is_plain ? 1 : size_of(header.type()));
  if ((file.size() - at) / least_each < header.pixels()) {
    throw file.refusal(fmt::format("it is truncated: {} bytes cannot hold {} by {} pixels", file.size() - at,
                                   header.width, header.height));
  }
  const bool has_crlf = text.rest().starts_with("\r\n") && file.size() - at > header.pixels() * least_each;
  file.seek(at + (has_crlf ? 1 : 0));
  return header;
}

std::vector<std::byte> decode_netpbm(InputFile file, const NetpbmHeader& header) {
  const std::string body = file.read_text(file.remaining());
  const std::size_t width = size_of(header.type());
  std::vector<std::byte> samples(header.pixels() * header.channels * width);
  NetpbmText text{file, std::string_view{body}.substr(header.is_plain ? 0 : samples.size())};
  for (std::size_t at = 0; at < samples.size(); at += width) {
    std::uint32_t sample = header.is_plain ? text.number("a sample") : 0;
    for (std::size_t k = 0; k < width && !header.is_plain; ++k)
      sample = sample << 8U | static_cast<unsigned char>(body[at + k]);
    if (sample > header.largest) {
      const std::size_t pixel = at / width / header.channels;
      throw file.refusal(
          fmt::format("pixel [{}, {}] has the sample {}, but its header says that none is above {}",
                      pixel / header.width, pixel % header.width, sample, header.largest));
    }
    std::memcpy(&samples[at], &sample, width);
  }
  if (header.is_plain) text.skip_space();
  if (text.rest().find_first_not_of(netpbm_space) != std::string_view::npos) {
    throw file.refusal(fmt::format("it is too long: {} bytes follow its {} by {} pixels", text.rest().size(),
                                   header.width, header.height));
  }
  return samples;
}

StoredArray open_netpbm(InputFile file, const ArrayLayout& expected) {
  const NetpbmHeader header = read_netpbm_header(file);
  return {header.type(), image_shape(header.height, header.width, header.channels, expected), std::move(file),
          [header](InputFile samples) { return decode_netpbm(std::move(samples), header); }};
}

template <int channels>
std::optional<std::string> netpbm_objection(ElementType type, const Shape& shape) {
  if (type != ElementType::u8 && type != ElementType::u16)
    return "it holds u8 or u16 pixels; convert them with a 'map' node, or save a .npy file";
  const bool suits = shape.size() == 3 ? shape[2] == channels : shape.size() == 2 && channels == 1;
  if (suits && std::max(shape[0], shape[1]) <= 0xFFFFFFFF) return std::nullopt;
  return channels == 1 ? "a PGM needs the shape [height, width] or [height, width, 1]"
                       : "a PPM needs the shape [height, width, 3]";
}

template <int channels>
void write_netpbm(const std::filesystem::path& path, const Array& array) {
  const bool is_wide = array.type == ElementType::u16;
  std::string samples{as_text(array.bytes)};
  for (std::size_t at = 0; is_wide && at < samples.size(); at += 2) std::swap(samples[at], samples[at + 1]);
  write_file(path, {fmt::format("P{}\n{} {}\n{}\n", channels == 1 ? 5 : 6, array.shape[1], array.shape[0],
                                is_wide ? 65535 : 255),
                    samples});
}

}  // namespace

const Format pgm_format{".pgm", open_netpbm, nullptr, netpbm_objection<1>, write_netpbm<1>};
const Format ppm_format{".ppm", open_netpbm, nullptr, netpbm_objection<3>, write_netpbm<3>};

}  // namespace hotgraph::io
