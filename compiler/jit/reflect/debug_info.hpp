#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotgraph::jit {

/// The DWARF that NVRTC writes with `-G`, as bytes.
struct DebugSections {
  std::string abbreviations{};  ///< `.debug_abbrev`
  std::string entries{};        ///< `.debug_info`
};

/// One debugging information entry: a type, a member, a function, a parameter or an enumerator.
struct DebugEntry {
  /// The values are DWARF's, here and in `Attribute`.
  enum class Tag : std::uint16_t {
    array_type = 0x01,
    class_type = 0x02,
    enumeration_type = 0x04,
    formal_parameter = 0x05,
    member = 0x0D,
    pointer_type = 0x0F,
    reference_type = 0x10,
    structure_type = 0x13,
    typedef_name = 0x16,
    union_type = 0x17,
    inheritance = 0x1C,
    base_type = 0x24,
    const_type = 0x26,
    subprogram = 0x2E,
    variable = 0x34,
    volatile_type = 0x35,
    restrict_type = 0x37,
    unspecified_type = 0x3B,
    rvalue_reference_type = 0x42,
  };
  enum class Attribute : std::uint16_t {
    name = 0x03,
    byte_size = 0x0B,
    bit_offset = 0x0C,
    bit_size = 0x0D,
    const_value = 0x1C,
    count = 0x37,
    data_member_location = 0x38,
    type = 0x49,
    data_bit_offset = 0x6B,
    linkage_name = 0x6E,
    mips_linkage_name = 0x2007,
  };

  Tag tag{};
  std::string name{};
  std::string symbol{};  ///< The mangled name.
  std::map<Attribute, std::int64_t> numbers{};
  std::vector<const DebugEntry*> children{};

  [[nodiscard]] std::optional<std::int64_t> number(Attribute attribute) const;
};

/// The entries of one translation unit.
class DebugInfo {
 public:
  /// Throws `InputError` for DWARF that it cannot read.
  explicit DebugInfo(const DebugSections& sections);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;

  /// Null when no function has that mangled name.
  [[nodiscard]] const DebugEntry* find_function(std::string_view symbol) const;
  /// The variables that have a mangled name.
  [[nodiscard]] std::vector<const DebugEntry*> variables() const;
  /// Null when the entry has no type, which for a pointer means `void`.
  [[nodiscard]] const DebugEntry* type_of(const DebugEntry& entry) const;

 private:
  std::map<std::int64_t, DebugEntry> entries_;  ///< By offset.
};

}  // namespace hotgraph::jit
