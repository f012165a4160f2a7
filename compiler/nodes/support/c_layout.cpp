#include <fmt/core.h>

#include <algorithm>

#include "compiler/nodes/support/descriptor_forms.hpp"
#include "compiler/nodes/support/members.hpp"
#include "runtime/support/bytes.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

using dsl::Argument;

constexpr std::uint32_t pointer_bytes = 8;

/// A value laid out by C's rules, with the offsets of its leaves counted from its own start.
struct CLayout {
  std::uint32_t size = 0;
  std::uint32_t alignment = 1;
  std::vector<Leaf> leaves{};
};

/// With `has_vectors`, a typed list of 2 or 4 numbers is aligned as CUDA's vector of them is.
CLayout c_layout_of(const Argument& member, const Destination& destination, bool has_vectors) {
  refuse_word(member);
  if (const auto form = descriptor_form(member); form && destination.is_buffer) {
    constexpr std::uint32_t tensor_map_alignment = 64;
    const std::uint32_t bytes = descriptor_bytes(*form);
    return {bytes,
            std::min(bytes, tensor_map_alignment),
            {{.given = &member, .role = destination.role, .is_descriptor = true}}};
  }
  if (member.kind == Argument::Kind::map && !is_pointer_table(member)) {
    fail(member.position, destination.role + " comes without C++ source, so its members have no names",
         "write a list of typed scalars, as in [{f32: a}, {i32: n}]");
  }
  CLayout whole;
  if (member.kind == Argument::Kind::list) {
    for (const Argument& item : member.items) {
      CLayout part = c_layout_of(item, destination, has_vectors);
      const std::uint32_t offset = align_up(whole.size, part.alignment);
      for (Leaf& leaf : part.leaves) whole.leaves.emplace_back(std::move(leaf)).offset += offset;
      whole.size = offset + part.size;
      whole.alignment = std::max(whole.alignment, part.alignment);
    }
    const bool is_vector =
        has_vectors && member.tag && (member.items.size() == 2 || member.items.size() == 4);
    const std::uint32_t alignment = is_vector ? std::clamp(whole.size, 1U, 16U) : whole.alignment;
    return {align_up(whole.size, whole.alignment), alignment, std::move(whole.leaves)};
  }
  if (!member.tag && member.kind == Argument::Kind::expression &&
      !(destination.is_buffer && destination.is_buffer(member.value))) {
    fail(member.position,
         fmt::format("{} does not say which type '{}' should have", destination.role, member.value->text),
         fmt::format("tag it, as in {{f32: {0}}} or {{i32: {0}}}", member.value->text));
  }
  whole.size = whole.alignment =
      static_cast<std::uint32_t>(member.tag ? size_of(*member.tag) : pointer_bytes);
  whole.leaves.push_back({&member, 0, destination.role, member.tag});
  if (!member.tag) whole.leaves.back().pointee.emplace();
  return whole;
}

}  // namespace

std::vector<Leaf> lay_out_as_c(const Argument& value, const jit::DataType& type,
                               const Destination& destination) {
  auto [size, alignment, leaves] = c_layout_of(value, destination, false);
  if (size == type.size) return std::move(leaves);

  // The bytes that are left over could be padding anywhere, unless a vector accounts for them at the end.
  const CLayout with_vectors = c_layout_of(value, destination, true);
  if (with_vectors.size == type.size && with_vectors.alignment == type.alignment &&
      std::ranges::equal(leaves, with_vectors.leaves, {}, &Leaf::offset, &Leaf::offset))
    return std::move(leaves);
  fail(value.position,
       fmt::format("{} takes {} bytes, but this is {} bytes in C layout", destination.role, type.size, size),
       size < type.size
           ? "its members are unknown without C++ source, so write any padding out, as in {u8: [0, 0]}"
           : "");
}

}  // namespace hotgraph::nodes
