#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/api/resources.hpp"

// A descriptor is what a kernel takes in place of a pointer: a texture object, a surface object or a tensor
// map. As in CUDA, axes are listed innermost first here.

namespace hotgraph::runtime {

/// The coordinates that an instruction gives, which a texture must be made for.
enum class TextureGeometry : std::uint8_t {
  flat,  ///< The integer index of `tex1Dfetch`.
  line,
  plane,
  volume,
  layered_line,
  layered_plane,
  cube,  ///< Cubemaps and multisampled textures, for which there is no descriptor.
};

/// How many coordinates it has, counting the layer.
[[nodiscard]] constexpr std::uint32_t axes_of(TextureGeometry geometry) {
  return std::array{1U, 1U, 2U, 3U, 2U, 3U, 3U}[static_cast<std::size_t>(geometry)];
}
[[nodiscard]] constexpr bool is_layered(TextureGeometry geometry) {
  return geometry == TextureGeometry::layered_line || geometry == TextureGeometry::layered_plane;
}
/// `tex2D`, `surf1DLayered`, ...
[[nodiscard]] std::string function_name(TextureGeometry geometry, bool is_surface);

/// In the order of `CUaddress_mode`.
enum class AddressMode : std::uint8_t { wrap, clamp, mirror, border };

struct Sampler {
  std::array<AddressMode, 3> address{AddressMode::clamp, AddressMode::clamp, AddressMode::clamp};
  bool is_linear{};
  bool has_normalized_coordinates{};
  bool reads_normalized{};  ///< Whether integers come as floats from 0, or from -1, to 1.

  friend bool operator==(const Sampler&, const Sampler&) = default;
};

/// What the address of a texture's first texel, and its pitch, must be multiples of.
inline constexpr std::size_t texture_alignment = 512;
inline constexpr std::size_t texture_pitch_alignment = 32;

struct TextureRequest {
  bool is_surface{};
  TextureGeometry geometry{};
  ElementType type{};                             ///< An integer of up to 32 bits, `f16` or `f32`.
  std::uint32_t channels{1};                      ///< 1, 2 or 4.
  std::array<std::uint32_t, 3> extents{1, 1, 1};  ///< In texels. The layers are the last axis in use.
  Sampler sampler{};
  /// The texels, in rows of `pitch` bytes. With no memory, the descriptor gets storage of its own. A
  /// `line` is one such row, which unlike a 1D array may have 131,072 texels.
  Span texels{};
  std::size_t pitch{};

  [[nodiscard]] std::size_t texel_bytes() const { return size_of(type) * channels; }
  [[nodiscard]] std::size_t bytes() const { return texel_bytes() * extents[0] * extents[1] * extents[2]; }
  /// Whether its own storage is a CUDA array, which only a surface can fill, and not linear memory.
  [[nodiscard]] bool needs_array() const { return !texels.memory && (is_surface || axes_of(geometry) > 1); }

  friend bool operator==(const TextureRequest&, const TextureRequest&) = default;
};

inline constexpr std::size_t tensor_map_bytes = 128;

/// The arguments of `cuTensorMapEncodeTiled`.
struct TensorMapRequest {
  Span elements{};
  ElementType type{};
  std::vector<std::uint64_t> extents{};
  std::vector<std::uint64_t> strides{};  ///< In bytes, for each axis but the innermost.
  std::vector<std::uint32_t> box{};
  std::uint32_t swizzle{};       ///< 0, 32, 64 or 128 bytes.
  std::uint32_t l2_promotion{};  ///< 0, 64, 128 or 256 bytes.

  friend bool operator==(const TensorMapRequest&, const TensorMapRequest&) = default;
};

/// Its sizes and alignments are within CUDA's limits.
struct DescriptorRequest {
  std::string buffer{};  ///< For messages.
  std::variant<TextureRequest, TensorMapRequest> what{};

  friend bool operator==(const DescriptorRequest&, const DescriptorRequest&) = default;
};

/// It keeps alive the memory that it describes. Its own storage starts uninitialised.
class Descriptor {
 public:
  explicit Descriptor(DescriptorRequest made_for) : request(std::move(made_for)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  virtual ~Descriptor() = default;

  const DescriptorRequest request;
  std::uint64_t texture{};  ///< The `cudaTextureObject_t`, unless a surface was asked for.
  std::uint64_t surface{};  ///< The `cudaSurfaceObject_t` of its array, if it has one.
  Span linear{};            ///< Its own storage, if that is no array.
  std::array<std::byte, tensor_map_bytes> tensor_map{};
};

}  // namespace hotgraph::runtime
