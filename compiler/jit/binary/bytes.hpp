#pragma once

#include <cstdint>
#include <string_view>

#include "hotgraph/error.hpp"

namespace hotgraph::jit {

[[nodiscard]] constexpr std::uint32_t round_up(std::uint32_t offset, std::uint32_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

/// Throws `InputError` when the range is not all inside `bytes`.
[[nodiscard]] inline std::string_view slice(std::string_view bytes, std::uint64_t offset,
                                            std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) throw InputError("it is cut short or damaged");
  return bytes.substr(offset, size);
}

/// Throws `InputError` when the value is not all inside `bytes`.
template <class T>
[[nodiscard]] T load(std::string_view bytes, std::uint64_t offset = 0) {
  T value;
  slice(bytes, offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace hotgraph::jit
