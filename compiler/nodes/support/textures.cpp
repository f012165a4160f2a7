#include "compiler/nodes/support/textures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "hotgraph/array.hpp"
#include "runtime/support/bytes.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

using effects::HandleUse;
using runtime::TextureGeometry;

constexpr std::int64_t most_channels = 4;
constexpr std::int64_t most_texels = std::int64_t{1} << 31;
constexpr std::uint32_t most_pitched_rows = 65000;
constexpr std::int64_t longest_surface_line = 32768;
constexpr std::int64_t largest_pitch = (1 << 21) - 32;

/// By geometry, as on sm_90.
constexpr std::array<std::array<std::int64_t, 3>, 6> largest_texture_extents{{{1 << 28, 1, 1},
                                                                              {131072, 1, 1},
                                                                              {131072, 65536, 1},
                                                                              {16384, 16384, 16384},
                                                                              {32768, 2048, 1},
                                                                              {32768, 32768, 2048}}};

/// The hardware has integers of up to 32 bits, `f16` and `f32`. Other types are fetched as their bits.
ElementType channel_type(ElementType element) {
  if (part_type(element) == ElementType::f32) return ElementType::f32;
  if (size_of(element) > 4) return ElementType::i32;
  if (is_integer(element) || element == ElementType::f16) return element;
  return size_of(element) == 2 ? ElementType::u16 : ElementType::u8;
}

class TextureEvaluator {
 public:
  TextureEvaluator(const ir::Binding& binding, const DescriptorSlot& slot)
      : values_(binding.plan.values),
        slot_(slot),
        reference_(binding.reference(slot.operand)),
        selection_(binding.select(slot.operand)),
        element_(binding.type(slot.operand)) {
    request_.is_surface = slot.kind == effects::HandleKind::surface;
    request_.type = channel_type(element_);
    places_.span = binding.span(slot.operand, selection_);
    // One element is a texture of one texel.
    if (selection_.rank == 0) selection_ = ir::select_all({1}, selection_.offset);
  }

  EvaluatedTexture run(bool must_copy) && {
    if (slot_.channels) given_channels_ = evaluate_channels();
    request_.geometry = choose_geometry();
    lay_out();
    if (request_.geometry == TextureGeometry::line)
      request_.pitch = align_up(request_.bytes(), runtime::texture_pitch_alignment);
    if (!request_.is_surface) {
      evaluate_sampler();
      for (const HandleUse& use : slot_.uses) check_fetch(use);
      if (!must_copy) try_buffer_itself();
    }
    return {std::move(request_), std::move(places_)};
  }

 private:
  [[noreturn]] void refuse(const std::string& problem, std::string hint = {}) const {
    fail(slot_.position,
         fmt::format("'{}' cannot be the {} of {}: {}", reference_.text(),
                     request_.is_surface ? "surface" : "texture", slot_.role, problem),
         std::move(hint));
  }
  [[nodiscard]] std::string name_of(TextureGeometry geometry) const {
    return function_name(geometry, request_.is_surface);
  }
  [[nodiscard]] std::int64_t last_extent() const { return selection_.extents[selection_.rank - 1]; }

  [[nodiscard]] std::int64_t evaluate_channels() const {
    const Value value = values_.evaluate(*slot_.channels);
    const bool is_flag = value.type() == Value::Type::boolean;
    if (is_flag && !value.as_bool()) return 1;
    const std::int64_t channels = is_flag ? last_extent() : values_.evaluate_int(*slot_.channels);
    if (channels < 1 || channels > most_channels)
      fail(slot_.channels->position(),
           fmt::format("'channels' is {}, and must be from 1 to {}", channels, most_channels));
    if (last_extent() % channels != 0)
      refuse(fmt::format("its last axis has {} elements, which is no multiple of 'channels', {}",
                         last_extent(), channels));
    return channels;
  }

  [[nodiscard]] bool can_last_axis_be_channels() const {
    return selection_.rank > 1 && (given_channels_ ? last_extent() == *given_channels_
                                                   : last_extent() >= 1 && last_extent() <= most_channels);
  }

  [[nodiscard]] bool suits(TextureGeometry geometry) const {
    if (geometry == TextureGeometry::flat || geometry == TextureGeometry::cube)
      return geometry == TextureGeometry::flat;
    return axes_of(geometry) == selection_.rank ||
           (axes_of(geometry) + 1 == selection_.rank && can_last_axis_be_channels());
  }

  // A fetch from a texture of another geometry gives zeros, with no error. So nothing here is guessed.
  [[nodiscard]] TextureGeometry choose_geometry() const {
    std::set<TextureGeometry> wanted;
    for (const HandleUse& use : slot_.uses) {
      if (!slot_.geometry || use.is_certain) wanted.insert(use.geometry);
    }
    if (slot_.geometry && !wanted.empty() && !wanted.contains(*slot_.geometry))
      refuse(fmt::format("the kernel calls {}, but 'used_by' is {}", name_of(*wanted.begin()),
                         name_of(*slot_.geometry)));
    if (slot_.geometry) wanted = {*slot_.geometry};
    if (wanted.empty()) return geometry_of_axes();
    const TextureGeometry first = *wanted.begin();
    std::erase_if(wanted, [&](TextureGeometry geometry) { return !suits(geometry); });
    if (wanted.empty()) refuse_axes(first);
    if (wanted.size() > 1) refuse_ambiguous(*wanted.begin(), *wanted.rbegin());
    return *wanted.begin();
  }

  /// For a kernel whose code shows no fetch.
  [[nodiscard]] TextureGeometry geometry_of_axes() const {
    const std::uint32_t axes = selection_.rank - (given_channels_ && can_last_axis_be_channels() ? 1 : 0);
    if (axes > 3)
      refuse(fmt::format("it has {} axes, and may have 1 to 3", axes), "'channels' takes one more");
    const bool has_sampler = slot_.is_linear || slot_.normalized || !slot_.address.empty();
    if (axes > 1 || request_.is_surface || has_sampler) return static_cast<TextureGeometry>(axes);
    if (slot_.may_have_unseen_uses) refuse_ambiguous(TextureGeometry::flat, TextureGeometry::line);
    return TextureGeometry::flat;
  }

  [[noreturn]] void refuse_ambiguous(TextureGeometry first, TextureGeometry second) const {
    refuse(fmt::format("the kernel may call {} or {} on it, which need different descriptors", name_of(first),
                       name_of(second)),
           fmt::format("say which, as in 'used_by: {}'; a kernel that calls both needs a parameter for each",
                       name_of(first)));
  }

  [[noreturn]] void refuse_axes(TextureGeometry wanted) const {
    if (wanted == TextureGeometry::cube)
      refuse("the kernel uses it as a cubemap, which hotgraph does not make");

    refuse(fmt::format("the kernel calls {}, which needs {} {}, but its shape is [{}]", name_of(wanted),
                       axes_of(wanted), axes_of(wanted) == 1 ? "axis" : "axes",
                       fmt::join(selection_.shape(), ", ")),
           "one more axis, the last, may hold up to 4 channels");
  }

  /// `tex1Dfetch` takes any shape, so only its results show whether the last axis holds channels. An element
  /// gives `parts`.
  [[nodiscard]] bool has_flat_channel_axis(std::int64_t parts) const {
    if (!can_last_axis_be_channels() || last_extent() == 1) return false;
    const auto takes_more = [&](const HandleUse& use) { return use.is_certain && use.channels > parts; };
    if (given_channels_ || std::ranges::any_of(slot_.uses, takes_more)) return true;
    const auto is_unclear = [&](const HandleUse& use) { return use.channels == 0 || use.channels > parts; };
    if (slot_.uses.empty() ? slot_.may_have_unseen_uses : std::ranges::any_of(slot_.uses, is_unclear)) {
      refuse("the kernel's code does not show how many channels it fetches",
             fmt::format("add 'channels: 1' or 'channels: {}'", last_extent()));
    }
    return false;
  }

  /// Finds the extents and the channels, and where they lie in the buffer.
  void lay_out() {
    const bool is_flat = request_.geometry == TextureGeometry::flat;
    const auto element_bytes = static_cast<std::int64_t>(size_of(element_));
    const std::int64_t parts = element_bytes / static_cast<std::int64_t>(size_of(request_.type));
    const bool has_channel_axis =
        is_flat ? has_flat_channel_axis(parts) : selection_.rank > axes_of(request_.geometry);
    const std::int64_t elements = has_channel_axis ? last_extent() : given_channels_.value_or(1);
    if (elements * parts > most_channels)
      refuse(fmt::format("{} elements of {} are more than the 16 bytes of a texel", elements,
                         to_string(element_)));
    // There is no format with three channels.
    request_.channels = std::bit_ceil(static_cast<std::uint32_t>(elements * parts));

    ir::Selection texels = selection_;
    const std::int64_t element_stride = elements == 1 ? 1 : texels.strides[texels.rank - 1];
    texels.extents[texels.rank - 1] /= elements;
    texels.strides[texels.rank - 1] *= elements;
    if (has_channel_axis) --texels.rank;
    if (is_flat && texels.rank > 1) {
      if (selection_.reach() != selection_.count)
        refuse("the kernel calls tex1Dfetch, which cannot take a region of several axes");
      texels = ir::select_all({selection_.count / elements});
      texels.strides[0] = elements;
    }
    // CUDA has no empty texture.
    if (selection_.count == 0) return;
    places_.elements = static_cast<std::uint32_t>(elements);
    places_.element_bytes = static_cast<std::uint32_t>(element_bytes);
    places_.element_stride = element_stride * element_bytes;
    if (selection_.count / elements > most_texels) refuse("it has more than 2^31 texels");
    for (std::uint32_t axis = 0; axis < texels.rank; ++axis) {
      const std::int64_t extent = texels.extents[texels.rank - 1 - axis];
      const std::int64_t largest =
          request_.is_surface && request_.geometry == TextureGeometry::line
              ? longest_surface_line
              : largest_texture_extents.at(static_cast<std::size_t>(request_.geometry)).at(axis);
      if (extent > largest)
        refuse(fmt::format("an axis has {} texels, and {} takes at most {} there", extent,
                           name_of(request_.geometry), largest));
      request_.extents.at(axis) = static_cast<std::uint32_t>(extent);
      places_.strides.at(axis) = texels.strides[texels.rank - 1 - axis] * element_bytes;
    }
  }

  void evaluate_sampler() {
    runtime::Sampler& sampler = request_.sampler;
    sampler.reads_normalized = slot_.reads_normalized;
    if (sampler.reads_normalized && !(is_integer(element_) && size_of(element_) <= 2))
      refuse(fmt::format("'read: normalized' needs integers of 8 or 16 bits, and it holds {}",
                         to_string(element_)));
    // As in CUDA, the rest means nothing to an index.
    if (request_.geometry == TextureGeometry::flat) return;
    sampler.is_linear = slot_.is_linear;
    if (sampler.is_linear && !gives_floats())
      refuse(fmt::format("'filter: linear' cannot blend {}", to_string(element_)), hint_for_floats());
    sampler.has_normalized_coordinates = slot_.normalized && values_.evaluate(*slot_.normalized).as_bool();

    const std::size_t axes = axes_of(request_.geometry) - (is_layered(request_.geometry) ? 1 : 0);
    const std::vector<runtime::AddressMode>& modes = slot_.address;
    if (modes.size() > 1 && modes.size() != axes)
      refuse(
          fmt::format("'address' has {} modes for {} {}", modes.size(), axes, axes == 1 ? "axis" : "axes"));
    for (std::size_t axis = 0; axis < axes && !modes.empty(); ++axis) {
      const runtime::AddressMode mode = modes.size() == 1 ? modes[0] : modes[axes - 1 - axis];
      if ((mode == runtime::AddressMode::wrap || mode == runtime::AddressMode::mirror) &&
          !sampler.has_normalized_coordinates)
        refuse("'wrap' and 'mirror' need 'normalized: true'",
               "without it CUDA clamps instead, so 'address: clamp' does the same");
      sampler.address.at(axis) = mode;
    }
  }

  [[nodiscard]] bool gives_floats() const { return !is_integer(request_.type) || slot_.reads_normalized; }
  [[nodiscard]] std::string hint_for_floats() const {
    return is_integer(element_) && size_of(element_) <= 2
               ? "'read: normalized' turns its integers into floats"
               : "use a buffer of f32 or f16";
  }

  void check_fetch(const HandleUse& use) const {
    if (!use.is_certain || use.geometry != request_.geometry) return;
    if (use.gives_floats && !gives_floats())
      refuse(fmt::format("the kernel fetches floats, which {} does not give", to_string(element_)),
             hint_for_floats());
    if (!use.gives_floats && gives_floats())
      refuse(fmt::format("the kernel fetches integers, but {} gives floats",
                         slot_.reads_normalized ? "'read: normalized'" : to_string(element_)));
    if (use.channels > request_.channels && !given_channels_) {
      refuse(
          fmt::format("the kernel uses {} channels, but its texels have {}", use.channels, request_.channels),
          "say with 'channels' how many elements of the last axis make a texel");
    }
  }

  /// Linear and pitched memory can be a texture as it is.
  void try_buffer_itself() {
    const runtime::Span& span = places_.span;
    const auto texel_bytes = static_cast<std::int64_t>(request_.texel_bytes());
    const bool is_packed = std::int64_t{places_.elements} * places_.element_bytes == texel_bytes &&
                           places_.element_stride == places_.element_bytes &&
                           places_.strides[0] == texel_bytes;
    if (!is_packed || reinterpret_cast<std::uintptr_t>(span.address()) % runtime::texture_alignment != 0)
      return;
    if (request_.geometry == TextureGeometry::plane) {
      const auto pitch = static_cast<std::size_t>(places_.strides[1]);
      if (pitch % runtime::texture_pitch_alignment != 0 || places_.strides[1] > largest_pitch ||
          request_.extents[1] > most_pitched_rows)
        return;
      request_.pitch = pitch;
    } else if (axes_of(request_.geometry) > 1) {
      return;
    }
    request_.texels = span;
  }

  const ir::ValueGraph& values_;
  const DescriptorSlot& slot_;
  const ir::Reference& reference_;
  ir::Selection selection_;
  ElementType element_;
  std::optional<std::int64_t> given_channels_;
  runtime::TextureRequest request_;
  TexelPlaces places_;
};

}  // namespace

EvaluatedTexture evaluate_texture(const ir::Binding& binding, const DescriptorSlot& slot, bool must_copy) {
  return TextureEvaluator{binding, slot}.run(must_copy);
}

}  // namespace hotgraph::nodes
