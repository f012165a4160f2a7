#include "runtime/cpu/ptx/machine/texture.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "hotgraph/array.hpp"

namespace hotgraph::ptx {

Texture::Texture(const runtime::DescriptorRequest& made_for, runtime::Span storage)
    : Descriptor(made_for),
      layout_(std::get<runtime::TextureRequest>(request.what)),
      storage_(storage.memory ? std::move(storage) : layout_.texels),
      pitch_(layout_.texels.memory ? layout_.pitch : layout_.texel_bytes() * layout_.extents[0]) {
  const auto handle = reinterpret_cast<std::uintptr_t>(this);
  if (!layout_.is_surface) texture = handle;
  if (layout_.needs_array()) {
    surface = handle + 1;
  } else if (!layout_.texels.memory) {
    linear = storage_;
  }
}

std::byte* Texture::address_of(const Index& index) const {
  const auto row = static_cast<std::size_t>(index[2] * layout_.extents[1] + index[1]);
  return storage_.address() + row * pitch_ + static_cast<std::size_t>(index[0]) * layout_.texel_bytes();
}

Texture::Texel Texture::fetch(const Index&) const { return {}; }
Texture::Texel Texture::sample(const Point&, std::uint32_t) const { return {}; }
Texture::Texel Texture::gather(const Point&, std::uint32_t, std::uint32_t) const { return {}; }

}  // namespace hotgraph::ptx
