#include "hotgraph/types.hpp"

#include <fmt/format.h>

#include <array>

namespace hotgraph {
namespace {

struct TypeRow {
  std::string_view name;
  std::string_view numpy_name;
  std::size_t size;
};

// In the order of ElementType.
constexpr std::array<TypeRow, 16> type_table{{
    {"i8", "int8", 1},
    {"u8", "uint8", 1},
    {"i16", "int16", 2},
    {"u16", "uint16", 2},
    {"i32", "int32", 4},
    {"u32", "uint32", 4},
    {"i64", "int64", 8},
    {"u64", "uint64", 8},
    {"f8e4m3", "float8_e4m3fn", 1},
    {"f8e5m2", "float8_e5m2", 1},
    {"f16", "float16", 2},
    {"bf16", "bfloat16", 2},
    {"f32", "float32", 4},
    {"f64", "float64", 8},
    {"c64", "complex64", 8},
    {"c128", "complex128", 16},
}};

}  // namespace

std::size_t size_of(ElementType type) noexcept { return type_table[static_cast<std::size_t>(type)].size; }

std::string_view to_string(ElementType type) noexcept {
  return type_table[static_cast<std::size_t>(type)].name;
}

std::optional<ElementType> parse_element_type(std::string_view name) noexcept {
  for (std::size_t k = 0; k < type_table.size(); ++k) {
    if (type_table[k].name == name || type_table[k].numpy_name == name) return static_cast<ElementType>(k);
  }
  return std::nullopt;
}

std::int64_t element_count(const Shape& shape) noexcept {
  // Unsigned, because huge extents may stand beside a zero.
  std::uint64_t count = 1;
  for (const std::int64_t extent : shape) count *= static_cast<std::uint64_t>(extent);
  return static_cast<std::int64_t>(count);
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string_view to_string(MemoryKind kind) noexcept {
  if (kind == MemoryKind::device) return "device";
  return kind == MemoryKind::pinned ? "pinned" : "managed";
}

}  // namespace hotgraph
