#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/api/descriptors.hpp"

namespace hotgraph::ptx {

/// A texture or surface of the CPU backend, which samples as NVIDIA's texture unit does, bit for bit.
class Texture final : public runtime::Descriptor {
 public:
  /// The four registers that a fetch sets.
  using Texel = std::array<std::uint32_t, 4>;
  using Index = std::array<std::int64_t, 3>;
  using Point = std::array<float, 3>;

  /// `storage` is its own, of `TextureRequest::bytes`, and empty if the request has memory.
  Texture(const runtime::DescriptorRequest& made_for, const runtime::Span& storage);

  [[nodiscard]] const runtime::TextureRequest& layout() const { return layout_; }
  /// The index must be within the extents.
  [[nodiscard]] std::byte* address_of(const Index& index) const;

  /// With integer coordinates, which know no filter and no address mode.
  [[nodiscard]] Texel fetch(const Index& index) const;
  [[nodiscard]] Texel sample(const Point& point, std::uint32_t layer) const;
  /// One channel of the four texels that a linear filter would blend, as `tld4` orders them.
  [[nodiscard]] Texel gather(const Point& point, std::uint32_t layer, std::uint32_t channel) const;

 private:
  /// As it is stored, and zero outside the texture.
  [[nodiscard]] Texel load(const Index& index) const;

  const runtime::TextureRequest& layout_;
  runtime::Span storage_;
  std::size_t pitch_;
};

}  // namespace hotgraph::ptx
