#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "hotgraph/types.hpp"

namespace hotgraph {

/// A struct of a module's source, as the compiler laid it out. An array of them is held as `u8`, with a last
/// axis of `size` bytes.
struct StructType {
  /// A pointer is a `u64`. A union, or a run of bit-fields, is an array of `u8`.
  struct Member {
    std::string name{};
    std::size_t offset{};
    ElementType type{ElementType::u8};
    Shape shape{};                               ///< Empty unless it is an array.
    std::shared_ptr<const StructType> nested{};  ///< Replaces `type` if it is set.
    bool is_bool{};

    [[nodiscard]] std::size_t element_bytes() const { return nested ? nested->size : size_of(type); }
  };

  std::string name{};  ///< May be empty.
  std::size_t size{};
  std::size_t alignment{1};
  std::vector<Member> members{};  ///< By offset, with those of base classes. No two overlap.
};

/// Whether both are null, or have the same size and members. The structs' own names do not count.
[[nodiscard]] inline bool same_layout(const StructType* a, const StructType* b) {
  if (a == nullptr || b == nullptr) return a == b;
  return a->size == b->size && std::ranges::equal(a->members, b->members, [](const auto& x, const auto& y) {
           return x.name == y.name && x.offset == y.offset && x.type == y.type && x.shape == y.shape &&
                  same_layout(x.nested.get(), y.nested.get());
         });
}

}  // namespace hotgraph
