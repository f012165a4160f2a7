#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace hotgraph {

struct DecodedText {
  /// UTF-8 with no byte-order mark. After a fault, it has the remaining bytes of a UTF-8 file as they are.
  std::string text{};
  int unit_bits{};                     ///< Of the file's encoding: 8, 16 or 32.
  std::optional<std::size_t> fault{};  ///< Where in `text` the file stops being valid.
};

/// Turns the bytes of a file in UTF-8, UTF-16 or UTF-32 into text.
[[nodiscard]] DecodedText decode_unicode(std::string bytes);

}  // namespace hotgraph
