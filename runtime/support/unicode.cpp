#include "runtime/support/unicode.hpp"

#include <rapidjson/encodedstream.h>

#include <array>

namespace hotgraph {

DecodedText decode_unicode(std::string bytes) {
  const std::size_t size = bytes.size();
  bytes += "\n\n\n\n";  // RapidJSON tells the encoding from four bytes, and reads one code unit ahead.
  rapidjson::MemoryStream memory{bytes.data(), bytes.size()};
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> input{memory};
  const std::size_t unit_bytes = std::array{1U, 2U, 2U, 4U, 4U}[input.GetType()];

  DecodedText decoded{.unit_bits = static_cast<int>(8 * unit_bytes)};
  // RapidJSON 1.1's own string buffer does arithmetic on a null pointer.
  struct Output {
    std::string& text;
    void Put(char byte) { text += byte; }  // NOLINT(readability-identifier-naming)
  } output{decoded.text};
  for (unsigned code = 0; input.Tell() < size + unit_bytes;) {
    const std::size_t at = input.Tell() - unit_bytes;
    // RapidJSON lets a surrogate through in UTF-32.
    if (input.Tell() > size || !rapidjson::AutoUTF<unsigned>::Decode(input, &code) ||
        (code >= 0xD800 && code <= 0xDFFF)) {
      decoded.fault = decoded.text.size();
      if (unit_bytes == 1) decoded.text.append(bytes, at, size - at);
      break;
    }
    // Some tools add a byte-order mark to a file that already has one.
    if (code != 0xFEFF || !decoded.text.empty()) rapidjson::UTF8<>::Encode(output, code);
  }
  return decoded;
}

}  // namespace hotgraph
