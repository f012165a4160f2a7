#include "compiler/jit/reflect/number_types.hpp"

#include <array>
#include <type_traits>
#include <utility>

#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

using enum ElementType;
using NamedType = std::pair<std::string_view, ElementType>;

constexpr auto scalars = std::to_array<NamedType>({{"char", std::is_signed_v<char> ? i8 : u8},
                                                   {"signed char", i8},
                                                   {"unsigned char", u8},
                                                   {"short", i16},
                                                   {"unsigned short", u16},
                                                   {"int", i32},
                                                   {"unsigned int", u32},
                                                   {"long", i64},
                                                   {"unsigned long", u64},
                                                   {"long long", i64},
                                                   {"unsigned long long", u64},
                                                   {"char8_t", u8},
                                                   {"char16_t", u16},
                                                   {"char32_t", u32},
                                                   {"wchar_t", i32},
                                                   {"__half", f16},
                                                   {"__nv_bfloat16", bf16},
                                                   {"float", f32},
                                                   {"double", f64}});

/// CUDA's vector types are these names followed by the number of lanes.
constexpr auto vector_stems = std::to_array<NamedType>({{"char", i8},
                                                        {"uchar", u8},
                                                        {"short", i16},
                                                        {"ushort", u16},
                                                        {"int", i32},
                                                        {"uint", u32},
                                                        {"dim", u32},
                                                        {"long", i64},
                                                        {"ulong", u64},
                                                        {"longlong", i64},
                                                        {"ulonglong", u64},
                                                        {"__half", f16},
                                                        {"__nv_bfloat16", bf16},
                                                        {"float", f32},
                                                        {"double", f64}});

}  // namespace

std::optional<Numbers> numbers_in(std::string_view type) {
  if (const auto scalar = std::ranges::find(scalars, type, &NamedType::first); scalar != scalars.end())
    return Numbers{scalar->second};
  // libcu++ puts its names in a versioned inline namespace.
  if (type.starts_with("cuda::std::") && type.find('<') == type.rfind('<')) {
    if (type.ends_with("::complex<float>")) return Numbers{c64};
    if (type.ends_with("::complex<double>")) return Numbers{c128};
  }
  for (const auto& [stem, element] : vector_stems) {
    std::string_view lanes = type;
    if (consume(lanes, stem) && is_one_of(lanes, {"1", "2", "3", "4", "4_16a", "4_32a"}))
      return Numbers{element, static_cast<std::uint32_t>(lanes[0] - '0')};
  }
  return std::nullopt;
}

std::optional<DataType> named_type(std::string_view type) {
  if (type == "bool") return DataType{.kind = DataType::Kind::boolean, .element = u8, .size = 1};
  const std::optional<Numbers> numbers = numbers_in(type);
  if (!numbers) return std::nullopt;
  const auto lane = static_cast<std::uint32_t>(size_of(numbers->element));
  const std::uint32_t size = lane * numbers->lanes;
  const std::uint32_t alignment = numbers->lanes == 3      ? lane
                                  : type.ends_with("_32a") ? size
                                                           : std::min(size, 16U);
  return DataType{DataType::Kind::number, numbers->element, numbers->lanes, size, alignment};
}

}  // namespace hotgraph::jit
