#include "compiler/lower/c_layout.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/support/diagnostics.hpp"

namespace hotgraph::lower {
namespace {

using dsl::Argument;

constexpr std::uint32_t pointer_bytes = 8;

class CLayout {
 public:
  struct Extent {
    std::uint32_t size = 0;
    std::uint32_t alignment = 1;
  };

  /// With `has_vectors`, a typed list of 2 or 4 numbers is aligned as CUDA's vector of them is.
  CLayout(const Destination& destination, bool has_vectors)
      : destination_(destination), has_vectors_(has_vectors) {}

  [[nodiscard]] Extent measure(const Argument& member) const {
    if (member.kind == Argument::Kind::map) {
      fail(member.position, destination_.role + " comes without C++ source, so its members have no names",
           "write a list of typed scalars, as in [{f32: a}, {i32: n}]");
    }
    if (member.kind == Argument::Kind::list) {
      Extent whole;
      for (const Argument& item : member.items) {
        const Extent part = measure(item);
        whole = {align_up(whole.size, part.alignment) + part.size, std::max(whole.alignment, part.alignment)};
      }
      const bool is_vector =
          has_vectors_ && member.tag && (member.items.size() == 2 || member.items.size() == 4);
      return {align_up(whole.size, whole.alignment),
              is_vector ? std::clamp(whole.size, 1U, 16U) : whole.alignment};
    }
    const auto size = static_cast<std::uint32_t>(member.tag ? size_of(*member.tag) : pointer_bytes);
    if (member.tag || member.kind == Argument::Kind::null ||
        (destination_.is_buffer && destination_.is_buffer(member.value)))
      return {size, size};
    fail(member.position,
         fmt::format("{} does not say which type '{}' should have", destination_.role, member.value.text),
         fmt::format("tag it, as in {{f32: {0}}} or {{i32: {0}}}", member.value.text));
  }

  void place(const Argument& member, std::uint32_t offset, std::vector<Leaf>& leaves) const {
    if (member.kind != Argument::Kind::list) {
      leaves.push_back({&member, offset, destination_.role, member.tag});
      if (!member.tag) leaves.back().pointee.emplace();
      return;
    }
    std::uint32_t used = 0;
    for (const Argument& item : member.items) {
      const Extent part = measure(item);
      used = align_up(used, part.alignment);
      place(item, offset + used, leaves);
      used += part.size;
    }
  }

 private:
  const Destination& destination_;
  bool has_vectors_;
};

}  // namespace

std::vector<Leaf> lay_out_as_c(const Argument& value, const jit::DataType& type,
                               const Destination& destination) {
  const CLayout plain{destination, false};
  const std::uint32_t size = plain.measure(value).size;
  std::vector<Leaf> leaves;
  plain.place(value, 0, leaves);
  if (size == type.size) return leaves;

  // The bytes that are left over could be padding anywhere, unless a vector accounts for them at the end.
  const CLayout with_vectors{destination, true};
  std::vector<Leaf> aligned;
  with_vectors.place(value, 0, aligned);
  if (with_vectors.measure(value).size == type.size &&
      with_vectors.measure(value).alignment == type.alignment &&
      std::ranges::equal(leaves, aligned, {}, &Leaf::offset, &Leaf::offset))
    return leaves;
  fail(value.position,
       fmt::format("{} takes {} bytes, but this is {} bytes in C layout", destination.role, type.size, size),
       size < type.size
           ? "its members are unknown without C++ source, so write any padding out, as in {u8: [0, 0]}"
           : "");
}

}  // namespace hotgraph::lower
