#include "runtime/cpu/ptx/machine/texture.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "hotgraph/array.hpp"
#include "runtime/cpu/ptx/machine/memory.hpp"
#include "runtime/cpu/ptx/machine/texture_filter.hpp"

namespace hotgraph::ptx {
namespace {

using runtime::AddressMode;
using runtime::TextureRequest;

/// How many bits of fraction the hardware keeps of a normalized coordinate. It keeps more in a larger
/// texture.
int coordinate_bits(const TextureRequest& layout, std::size_t axis) {
  const std::uint32_t extent = axis == 2 ? layout.extents[2] : std::ranges::max(layout.extents);
  if (extent > (is_layered(layout.geometry) ? 16384U : 65536U)) return 23;
  return extent > 8192 ? 22 : 21;
}

/// One axis of a texture, and how its coordinates turn into texels.
struct TextureAxis {
  TextureAxis(const TextureRequest& layout, std::size_t axis)
      : extent(layout.extents[axis]),
        mode(layout.sampler.address[axis]),
        is_normalized(layout.sampler.has_normalized_coordinates),
        bits(coordinate_bits(layout, axis)) {}

  /// In texels, as exactly as the hardware knows it.
  [[nodiscard]] double position(float coordinate) const {
    constexpr double far_outside = 1 << 20;
    const bool repeats = mode == AddressMode::wrap || mode == AddressMode::mirror;
    const bool counts_as_zero = std::isinf(coordinate) ? repeats : !std::isnormal(coordinate);
    double at = counts_as_zero ? 0 : coordinate;
    if (is_normalized) {
      at = std::ldexp(std::floor(std::ldexp(at, bits)), -bits);
      at = (repeats ? std::fmod(at, 2) : at) * static_cast<double>(extent);
    }
    return std::clamp(at, -far_outside, far_outside);
  }

  /// In 256ths of a texel, from the centre of the first.
  [[nodiscard]] std::int64_t fine_position(float coordinate) const {
    return static_cast<std::int64_t>(std::floor(std::ldexp(position(coordinate), weight_bits) + 0.5)) -
           (1 << (weight_bits - 1));
  }

  /// The texel that stands for `index`. On the border, that stays outside.
  [[nodiscard]] std::int64_t texel(std::int64_t index) const {
    if (mode == AddressMode::border) return index;
    if (mode == AddressMode::clamp) return std::clamp<std::int64_t>(index, 0, extent - 1);
    const std::int64_t period = mode == AddressMode::wrap ? extent : 2 * extent;
    const std::int64_t place = (index % period + period) % period;
    return place < extent ? place : period - 1 - place;
  }

  std::int64_t extent;
  AddressMode mode;
  bool is_normalized;
  int bits;
};

std::size_t sampled_axes(const TextureRequest& layout) {
  return axes_of(layout.geometry) - (is_layered(layout.geometry) ? 1 : 0);
}

/// An index with nothing set but its layer, if the texture has layers.
Texture::Index in_layer(const TextureRequest& layout, std::uint32_t layer) {
  Texture::Index index{};
  if (const std::size_t axis = sampled_axes(layout); is_layered(layout.geometry))
    index[axis] = std::min(layer, layout.extents[axis] - 1);
  return index;
}

/// The texel that `corner` steps lead to from `first`, as in `FilterWeights`.
Texture::Index neighbour(const TextureRequest& layout, Texture::Index first, unsigned corner) {
  for (std::size_t axis = 0; axis < sampled_axes(layout); ++axis)
    first[axis] = TextureAxis{layout, axis}.texel(first[axis] + (corner >> axis & 1U));
  return first;
}

/// A channel as it is stored, in the register that a fetch gives it: sign-extended, or an `f16` as a float.
std::uint32_t load_channel(ElementType type, const std::byte* from) {
  if (size_of(type) == 4) return load_from<std::uint32_t>(from);
  if (type == ElementType::u8) return load_from<std::uint8_t>(from);
  if (type == ElementType::u16) return load_from<std::uint16_t>(from);
  if (type == ElementType::f16)
    return std::bit_cast<std::uint32_t>(to_float(Half{load_from<std::uint16_t>(from)}));
  return static_cast<std::uint32_t>(type == ElementType::i8 ? load_from<std::int8_t>(from)
                                                            : load_from<std::int16_t>(from));
}

double channel_value(ElementType type, std::uint32_t bits) {
  return is_integer(type) ? static_cast<double>(static_cast<std::int32_t>(bits)) : std::bit_cast<float>(bits);
}

}  // namespace

Texture::Texture(const runtime::DescriptorRequest& made_for, const runtime::Span& storage)
    : Descriptor(made_for),
      layout_(std::get<runtime::TextureRequest>(request.what)),
      storage_(storage.memory ? storage : layout_.texels),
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

Texture::Texel Texture::load(const Index& index) const {
  Texel texel{};
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= layout_.extents[axis]) return texel;
  }
  for (std::size_t channel = 0; channel < layout_.channels; ++channel)
    texel[channel] = load_channel(layout_.type, address_of(index) + channel * size_of(layout_.type));
  return texel;
}

Texture::Texel Texture::fetch(const Index& index) const {
  Texel texel = load(index);
  if (!layout_.sampler.reads_normalized) return texel;
  for (std::uint32_t& bits : texel)
    bits = std::bit_cast<std::uint32_t>(normalize(layout_.type, channel_value(layout_.type, bits)));
  return texel;
}

Texture::Texel Texture::sample(const Point& point, std::uint32_t layer) const {
  Index first = in_layer(layout_, layer);
  std::array<int, 3> fractions{};
  for (std::size_t k = 0; k < sampled_axes(layout_); ++k) {
    const TextureAxis axis{layout_, k};
    if (!layout_.sampler.is_linear) {
      first[k] = static_cast<std::int64_t>(std::floor(axis.position(point[k])));
      continue;
    }
    std::int64_t fine = axis.fine_position(point[k]);
    if (axis.mode == AddressMode::clamp)
      fine = std::clamp<std::int64_t>(fine, 0, (axis.extent - 1) << weight_bits);
    first[k] = fine >> weight_bits;
    fractions[k] = static_cast<int>(fine & ((1 << weight_bits) - 1));
  }
  if (!layout_.sampler.is_linear) return fetch(neighbour(layout_, first, 0));

  const FilterWeights weights{fractions};
  std::array<std::array<double, 8>, 4> values{};
  for (unsigned corner = 0; corner < 8; ++corner) {
    if (!weights.reaches(corner)) continue;
    const Texel texel = load(neighbour(layout_, first, corner));
    for (std::size_t channel = 0; channel < layout_.channels; ++channel)
      values[channel][corner] = channel_value(layout_.type, texel[channel]);
  }
  Texel blended{};
  for (std::size_t channel = 0; channel < layout_.channels; ++channel)
    blended[channel] = std::bit_cast<std::uint32_t>(blend(layout_.type, values[channel], weights));
  return blended;
}

Texture::Texel Texture::gather(const Point& point, std::uint32_t layer, std::uint32_t channel) const {
  Index first = in_layer(layout_, layer);
  for (std::size_t axis = 0; axis < sampled_axes(layout_); ++axis)
    first[axis] = TextureAxis{layout_, axis}.fine_position(point[axis]) >> weight_bits;
  Texel gathered{};
  std::ranges::transform(std::array{2U, 3U, 1U, 0U}, gathered.begin(), [&](unsigned corner) {
    const std::uint32_t bits = load(neighbour(layout_, first, corner))[channel];
    if (layout_.type != ElementType::f16 && !layout_.sampler.reads_normalized) return bits;
    // These pass through the filter, which shows in an `i8` and in a NaN.
    return std::bit_cast<std::uint32_t>(
        blend(layout_.type, {channel_value(layout_.type, bits)}, FilterWeights{{0, 0, 0}}));
  });
  return gathered;
}

}  // namespace hotgraph::ptx
