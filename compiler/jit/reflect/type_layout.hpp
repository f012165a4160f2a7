#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hotgraph/types.hpp"

namespace hotgraph::jit {

struct TypeLayout;

/// A C++ type, reduced to what checking an argument needs.
struct DataType {
  enum class Kind : std::uint8_t {
    number,   ///< `lanes` numbers of type `element`: `float`, `__half`, `float4`, an enum (as its integer).
    boolean,  ///< `bool`.
    untyped,  ///< `void` or plain `char`, pointed to: any buffer will do.
    record,   ///< A struct, or anything else known by its size alone, such as a pointer that is pointed to.
  };

  Kind kind{Kind::record};
  ElementType element{};
  std::uint32_t lanes{1};
  std::uint32_t size{};  ///< 0 when unknown (an incomplete type).
  std::uint32_t alignment{1};
  /// The members of a record. Null without C++ source: in PTX, a binary or a registered kernel.
  std::shared_ptr<const TypeLayout> layout{};
  std::shared_ptr<const DataType>
      target{};  ///< Of a pointer that is pointed to, if that is a number or a vector.
};

/// Where the compiler puts each part of a type.
struct TypeLayout {
  enum class Kind : std::uint8_t {
    number,
    boolean,
    pointer,
    array,     ///< `count` of its one member.
    record,    ///< A struct or a class. CUDA's vectors are records too.
    overlay,   ///< A union.
    internal,  ///< What only compiled code can set, such as the pointer to a virtual table.
  };

  struct Member {
    std::string name{};  ///< Empty for a base class, an anonymous struct or union, and an array's element.
    std::uint32_t offset{};
    std::shared_ptr<const TypeLayout> type{};
    bool is_base{};
    std::uint8_t first_bit{};  ///< Of a bit-field, within the byte at `offset`.
    std::uint8_t bits{};       ///< 0 unless it is a bit-field.
  };

  Kind kind{};
  std::uint32_t size{};
  ElementType element{};     ///< Of a number.
  bool takes_either_sign{};  ///< An enum or a plain `char`, whose declaration does not show its sign.
  std::uint32_t count{};
  std::vector<Member> members{};
  DataType pointee{};
  bool read_only{};  ///< A pointer to `const`.
  std::vector<std::pair<std::string, std::int64_t>> enumerators{};
  /// Of a record such as `__nv_fp8x2_e4m3`: the floats whose bits its one integer holds.
  std::optional<ElementType> float8{};
};

}  // namespace hotgraph::jit
