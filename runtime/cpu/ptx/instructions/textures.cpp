#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"
#include "runtime/cpu/ptx/machine/block.hpp"
#include "runtime/cpu/ptx/machine/memory.hpp"
#include "runtime/cpu/ptx/machine/texture.hpp"

// Textures and surfaces. An instruction has too few slots for four values beside a handle and three
// coordinates, so the values travel in two 64-bit registers, which the first two slots hold.

namespace hotgraph::ptx {
namespace {

using runtime::TextureGeometry;

constexpr std::size_t handle_slot = 2;

/// What a surface access does outside the surface, in the order of its modifiers.
enum class Outside : std::uint8_t { trap, clamp, zero };

/// What the modifiers say, kept in `Instruction::immediate`.
struct alignas(8) TextureForm {
  TextureGeometry geometry{};
  bool has_integer_coordinates{};
  bool gathers{};
  std::uint8_t channel{};  ///< The one that it gathers.
  std::uint8_t bytes{};    ///< Of a surface access.
  Outside outside{};
  std::uint16_t unused{};
};

using TexelBits = std::array<u64, 2>;

const Texture& find_texture(const Warp& warp, unsigned lane, u64 handle, bool is_surface) {
  for (const auto& descriptor : warp.block().launch().op.descriptors) {
    if (handle != 0 && handle == (is_surface ? descriptor->surface : descriptor->texture))
      return static_cast<const Texture&>(*descriptor);
  }
  throw Fault{
      lane,
      fmt::format("uses the {0} object {1:#x}, which is not among its arguments; pass it as {{{0}: BUFFER}}",
                  is_surface ? "surface" : "texture", handle)};
}

/// One lane's handle and coordinates, with the layer behind the others.
struct TexelPlace {
  TexelPlace(const Warp& warp, const Instruction& instruction, unsigned lane, bool is_surface)
      : form(std::bit_cast<TextureForm>(instruction.immediate)),
        texture(find_texture(warp, lane, warp.row<u64>(instruction.slots[handle_slot])[lane], is_surface)) {
    if (form.geometry != texture.layout().geometry) {
      throw Fault{lane, fmt::format("calls {} on buffer '{}', which it was given for {}",
                                    function_name(form.geometry, is_surface), texture.request.buffer,
                                    function_name(texture.layout().geometry, is_surface))};
    }
    for (std::size_t axis = 0; axis < axes_of(form.geometry); ++axis)
      bits[axis] = warp.row<u32>(instruction.slots[handle_slot + 1 + axis])[lane];
  }

  [[nodiscard]] Texture::Index index() const {
    Texture::Index index{static_cast<s32>(bits[0]), static_cast<s32>(bits[1]), static_cast<s32>(bits[2])};
    if (is_layered(form.geometry)) index[axes_of(form.geometry) - 1] = layer();
    return index;
  }
  [[nodiscard]] u32 layer() const { return is_layered(form.geometry) ? bits[axes_of(form.geometry) - 1] : 0; }

  TextureForm form;
  const Texture& texture;
  std::array<u32, 3> bits{};
};

void set_texel_bits(const Warp& warp, const Instruction& instruction, unsigned lane, TexelBits bits) {
  warp.row<u64>(instruction.slots[0])[lane] = bits[0];
  warp.row<u64>(instruction.slots[1])[lane] = bits[1];
}

void fetch_texel(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_lane(lanes, [&](unsigned lane) {
    const TexelPlace place{warp, instruction, lane, false};
    const auto point = std::bit_cast<Texture::Point>(place.bits);
    const Texture::Texel texel = place.form.has_integer_coordinates ? place.texture.fetch(place.index())
                                 : place.form.gathers
                                     ? place.texture.gather(point, place.layer(), place.form.channel)
                                     : place.texture.sample(point, place.layer());
    set_texel_bits(warp, instruction, lane, std::bit_cast<TexelBits>(texel));
  });
}

/// Null for an access outside the surface that does nothing. Its first coordinate counts bytes.
std::byte* surface_address(const TexelPlace& place, unsigned lane) {
  const runtime::TextureRequest& layout = place.texture.layout();
  const s64 bytes = place.form.bytes;
  const Texture::Index given = place.index();
  const auto refuse = [&](const std::string& problem) {
    throw Fault{lane,
                fmt::format("accesses {} bytes at ({}, {}, {}) of the surface of buffer '{}', {}", bytes,
                            given[0], given[1], given[2], place.texture.request.buffer, problem)};
  };
  if (given[0] % bytes != 0)
    refuse(fmt::format("misaligned: x counts bytes, and must be a multiple of {}", bytes));
  const auto row_bytes = static_cast<s64>(layout.texel_bytes() * layout.extents[0]);
  const Texture::Index last{row_bytes / bytes * bytes - bytes, layout.extents[1] - 1, layout.extents[2] - 1};
  Texture::Index index{};
  for (std::size_t axis = 0; axis < index.size(); ++axis)
    index[axis] = std::max<s64>(std::min(given[axis], last[axis]), 0);
  if (index != given || last[0] < 0) {
    if (place.form.outside == Outside::trap)
      refuse(fmt::format("out of bounds: it has {} bytes x {} x {}", row_bytes, layout.extents[1],
                         layout.extents[2]));
    if (place.form.outside == Outside::zero || last[0] < 0) return nullptr;
  }
  return place.texture.address_of({0, index[1], index[2]}) + index[0];
}

void load_surface(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_lane(lanes, [&](unsigned lane) {
    const TexelPlace place{warp, instruction, lane, true};
    std::array<u8, sizeof(TexelBits)> bytes{};
    const std::byte* const from = surface_address(place, lane);
    for (std::size_t k = 0; from != nullptr && k < place.form.bytes; ++k) bytes[k] = load_from<u8>(from + k);
    set_texel_bits(warp, instruction, lane, std::bit_cast<TexelBits>(bytes));
  });
}

void store_surface(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_lane(lanes, [&](unsigned lane) {
    const TexelPlace place{warp, instruction, lane, true};
    const auto bytes = std::bit_cast<std::array<u8, sizeof(TexelBits)>>(
        TexelBits{warp.row<u64>(instruction.slots[0])[lane], warp.row<u64>(instruction.slots[1])[lane]});
    std::byte* const to = surface_address(place, lane);
    for (std::size_t k = 0; to != nullptr && k < place.form.bytes; ++k) store_to(to + k, bytes[k]);
  });
}

template <bool IsSurface>
void query_extent(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_lane(lanes, [&](unsigned lane) {
    const Texture& texture = find_texture(warp, lane, warp.row<u64>(instruction.slots[1])[lane], IsSurface);
    const runtime::TextureRequest& layout = texture.layout();
    // To the hardware, a 1D texture is a 2D one of one row.
    const u32 axes = !IsSurface && layout.geometry == TextureGeometry::line ? 2 : axes_of(layout.geometry);
    warp.row<u32>(instruction.slots[0])[lane] =
        instruction.immediate < axes ? layout.extents[instruction.immediate] : 0;
  });
}

TextureGeometry take_geometry(Decoder& decoder) {
  return static_cast<TextureGeometry>(1 + decoder.take_one({"1d", "2d", "3d", "a1d", "a2d"}));
}

/// The handle and the coordinates of `[handle, {...}]`, as `TexelPlace` reads them.
std::vector<Slot> decode_place(Decoder& decoder, const Operand& place, TextureGeometry geometry,
                               Type coordinate) {
  const std::size_t axes = axes_of(geometry);
  // A vector of three is padded to four.
  if (place.kind != Operand::Kind::coordinates || place.items.size() != 1 + std::bit_ceil(axes))
    throw PtxError{"it needs a handle and a vector of coordinates"};
  std::vector<Slot> slots{decoder.source(place.items[0], Type::u64)};
  for (std::size_t axis = 0; axis < axes; ++axis)
    slots.push_back(
        decoder.source(place.items[1 + axis], axis == 0 && is_layered(geometry) ? Type::u32 : coordinate));
  if (is_layered(geometry)) std::rotate(slots.begin() + 1, slots.begin() + 2, slots.end());
  return slots;
}

std::vector<Operand> texel_parts(const Operand& values, std::size_t count) {
  std::vector<Operand> parts = values.kind == Operand::Kind::vector ? values.items : std::vector{values};
  if (parts.size() != count) throw PtxError{fmt::format("it needs {} values", count)};
  return parts;
}

/// Emits a handler that gives a texel's bits, and spreads them over the first operand.
void emit_texel_read(Decoder& decoder, Handler handler, TextureForm form, Type coordinate,
                     std::size_t count) {
  const std::vector<Slot> place = decode_place(decoder, decoder.operand(1), form.geometry, coordinate);
  const std::vector<Slot> packed{decoder.temporary(Type::b64), decoder.temporary(Type::b64)};
  decoder.emit(handler, packed, place).immediate = std::bit_cast<u64>(form);
  const Handler extract = for_width(decoder.type(), []<class T>(T) {
    return lane_by_lane([](u64 half, u32 shift, u64 mask) { return static_cast<T>((half >> shift) & mask); });
  });
  const unsigned bits = bits_of(decoder.type());
  unsigned at = 0;
  for (const Operand& part : texel_parts(decoder.operand(0), count)) {
    decoder.emit(extract, {decoder.destination(part, decoder.type())},
                 {packed[at / 64], decoder.constant(Type::u32, at % 64),
                  decoder.constant(Type::u64, ~u64{0} >> (64 - bits))});
    at += bits;
  }
}

void decode_fetch(Decoder& decoder) {
  TextureForm form{.geometry = take_geometry(decoder), .gathers = decoder.is("tld4")};
  decoder.take_one({"v4"});
  const Type coordinate =
      decoder.take_type(form.gathers ? TypeSet{Type::f32} : TypeSet{Type::f32, Type::s32});
  form.has_integer_coordinates = coordinate == Type::s32;
  if (form.has_integer_coordinates && form.geometry == TextureGeometry::line)
    form.geometry = TextureGeometry::flat;
  if (form.gathers) form.channel = static_cast<std::uint8_t>(decoder.take_one({"r", "g", "b", "a"}));
  // A texture has one mipmap level, so the level and the gradients, which follow, make no difference.
  if (const auto more = decoder.take_any({"base", "level", "grad"}))
    static_cast<void>(decoder.operand(1 + *more));
  emit_texel_read(decoder, fetch_texel, form, coordinate, 4);
}

void decode_surface_access(Decoder& decoder) {
  decoder.take_one({"b"});
  decoder.take_any({"ca", "cg", "cs", "cv", "wb", "wt"});
  const std::size_t count = decoder.take("v4") ? 4 : decoder.take("v2") ? 2 : 1;
  const TextureForm form{.geometry = take_geometry(decoder),
                         .bytes = static_cast<std::uint8_t>(count * bytes_of(decoder.type())),
                         .outside = static_cast<Outside>(decoder.take_one({"trap", "clamp", "zero"}))};
  if (form.bytes > sizeof(TexelBits)) throw PtxError{"it moves more than 16 bytes"};
  if (decoder.is("suld")) return emit_texel_read(decoder, load_surface, form, Type::s32, count);

  const Handler insert = for_width(decoder.type(), []<class T>(T) {
    return lane_by_lane(
        [](u64 half, T part, u32 shift, u64 mask) { return half | ((part & mask) << shift); });
  });
  std::vector<Slot> read(2, decoder.constant(Type::b64, 0));
  const unsigned bits = bits_of(decoder.type());
  unsigned at = 0;
  for (const Operand& part : texel_parts(decoder.operand(1), count)) {
    read[at / 64] = decoder.compute(
        Type::b64, insert,
        {read[at / 64], decoder.source(part, decoder.type()), decoder.constant(Type::u32, at % 64),
         decoder.constant(Type::u64, ~u64{0} >> (64 - bits))});
    at += bits;
  }
  const std::vector<Slot> place = decode_place(decoder, decoder.operand(0), form.geometry, Type::s32);
  read.insert(read.end(), place.begin(), place.end());
  decoder.emit(store_surface, {}, read).immediate = std::bit_cast<u64>(form);
}

void decode_extent_query(Decoder& decoder) {
  const std::size_t axis = decoder.take_one({"width", "height", "depth"});
  const Operand& handle = decoder.operand(1);
  if (handle.kind != Operand::Kind::address) throw PtxError{"it needs a handle in brackets"};
  decoder
      .assign(Type::b32, decoder.is("suq") ? query_extent<true> : query_extent<false>,
              {decoder.source(handle.items[0], Type::u64)})
      .immediate = axis;
}

constexpr TypeSet fetched_types{Type::u32, Type::s32, Type::f32};
constexpr TypeSet surface_types{Type::b8, Type::b16, Type::b32, Type::b64};

constexpr auto texture_table = std::to_array<Opcode>({
    {"tex", fetched_types, decode_fetch},
    {"tld4", fetched_types, decode_fetch},
    {"txq", TypeSet{Type::b32}, decode_extent_query},
    {"suld", surface_types, decode_surface_access},
    {"sust", surface_types, decode_surface_access},
    {"suq", TypeSet{Type::b32}, decode_extent_query},
});

}  // namespace

std::span<const Opcode> texture_opcodes() { return texture_table; }

}  // namespace hotgraph::ptx
