#include "runtime/cuda/descriptors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/cuda/memory.hpp"

namespace hotgraph::cuda {
namespace {

using runtime::TextureGeometry;
using runtime::TextureRequest;

/// The driver's objects behind one descriptor. Those that it lacks are 0.
struct TextureObjects {
  explicit TextureObjects(std::shared_ptr<Context> owner) : context(std::move(owner)) {}
  TextureObjects(const TextureObjects&) = delete;
  TextureObjects& operator=(const TextureObjects&) = delete;
  ~TextureObjects() {
    const auto destroy = [&](auto function, auto handle) {
      if (handle) context->report(context->attempt([&] { return function(handle); }), "destroying a texture");
    };
    destroy(context->driver().cuTexObjectDestroy, texture);
    destroy(context->driver().cuSurfObjectDestroy, surface);
    destroy(context->driver().cuArrayDestroy, array);
  }

  std::shared_ptr<Context> context;
  CUarray array{};
  CUtexObject texture{};
  CUsurfObject surface{};
};

CUarray_format array_format(ElementType type) {
  switch (type) {
    case ElementType::u8:
      return CU_AD_FORMAT_UNSIGNED_INT8;
    case ElementType::u16:
      return CU_AD_FORMAT_UNSIGNED_INT16;
    case ElementType::u32:
      return CU_AD_FORMAT_UNSIGNED_INT32;
    case ElementType::i8:
      return CU_AD_FORMAT_SIGNED_INT8;
    case ElementType::i16:
      return CU_AD_FORMAT_SIGNED_INT16;
    case ElementType::i32:
      return CU_AD_FORMAT_SIGNED_INT32;
    case ElementType::f16:
      return CU_AD_FORMAT_HALF;
    default:
      return CU_AD_FORMAT_FLOAT;
  }
}

/// An axis that the array lacks has the size 0, and layers always count as its depth.
CUDA_ARRAY3D_DESCRIPTOR describe_array(const TextureRequest& wanted) {
  const std::uint32_t axes = axes_of(wanted.geometry);
  CUDA_ARRAY3D_DESCRIPTOR array{.Width = wanted.extents[0],
                                .Height = axes > 1 ? wanted.extents[1] : 0,
                                .Depth = axes > 2 ? wanted.extents[2] : 0,
                                .Format = array_format(wanted.type),
                                .NumChannels = wanted.channels,
                                .Flags = CUDA_ARRAY3D_SURFACE_LDST};
  if (is_layered(wanted.geometry)) array.Flags |= CUDA_ARRAY3D_LAYERED;
  if (wanted.geometry == TextureGeometry::layered_line) std::swap(array.Height, array.Depth);
  return array;
}

CUDA_RESOURCE_DESC describe_memory(const TextureRequest& wanted, const runtime::Span& texels) {
  CUDA_RESOURCE_DESC resource{};
  const CUdeviceptr address = device_pointer(texels.address());
  const CUarray_format format = array_format(wanted.type);
  if (wanted.geometry == TextureGeometry::flat) {
    resource.resType = CU_RESOURCE_TYPE_LINEAR;
    resource.res.linear = {address, format, wanted.channels, wanted.bytes()};
  } else {
    resource.resType = CU_RESOURCE_TYPE_PITCH2D;
    resource.res.pitch2D = {address,           format,      wanted.channels, wanted.extents[0],
                            wanted.extents[1], wanted.pitch};
  }
  return resource;
}

CUDA_TEXTURE_DESC describe_sampler(const runtime::Sampler& sampler) {
  CUDA_TEXTURE_DESC texture{};
  std::ranges::transform(sampler.address, texture.addressMode,
                         [](runtime::AddressMode mode) { return static_cast<CUaddress_mode>(mode); });
  texture.filterMode = sampler.is_linear ? CU_TR_FILTER_MODE_LINEAR : CU_TR_FILTER_MODE_POINT;
  if (sampler.has_normalized_coordinates) texture.flags |= CU_TRSF_NORMALIZED_COORDINATES;
  if (!sampler.reads_normalized) texture.flags |= CU_TRSF_READ_AS_INTEGER;
  return texture;
}

class Texture final : public runtime::Descriptor {
 public:
  Texture(const std::shared_ptr<Context>& context, const runtime::DescriptorRequest& made_for)
      : Descriptor(made_for), objects_(std::make_shared<TextureObjects>(context)) {}

  // Like freeing memory, destroying an array waits for every running launch.
  ~Texture() override {
    const std::shared_ptr<Context> context = objects_->context;
    const std::size_t bytes = objects_->array == nullptr ? 0 : wanted().bytes();
    context->deferred_frees().defer(std::move(objects_), bytes);
  }

  void create() {
    Context& context = *objects_->context;
    const CUDA_RESOURCE_DESC resource = provide_storage();
    if (wanted().needs_array()) {
      context.check(context.driver().cuSurfObjectCreate(&objects_->surface, &resource),
                    "creating a surface for", request.buffer);
    }
    if (!wanted().is_surface) {
      const CUDA_TEXTURE_DESC sampler = describe_sampler(wanted().sampler);
      context.check(context.driver().cuTexObjectCreate(&objects_->texture, &resource, &sampler, nullptr),
                    "creating a texture for", request.buffer);
    }
    texture = objects_->texture;
    surface = objects_->surface;
  }

 private:
  [[nodiscard]] const TextureRequest& wanted() const { return std::get<TextureRequest>(request.what); }

  CUDA_RESOURCE_DESC provide_storage() {
    if (wanted().texels.memory) return describe_memory(wanted(), wanted().texels);
    const std::size_t bytes = wanted().bytes();
    if (!wanted().needs_array()) {
      linear = {allocate(objects_->context, request.buffer, MemoryKind::device, bytes), 0, bytes};
      return describe_memory(wanted(), linear);
    }
    Context& context = *objects_->context;
    const CUDA_ARRAY3D_DESCRIPTOR array = describe_array(wanted());
    context.check(retry_after_frees(
                      context, [&] { return context.driver().cuArray3DCreate(&objects_->array, &array); }),
                  fmt::format("allocating a CUDA array of {} bytes for", bytes).c_str(), request.buffer);
    CUDA_RESOURCE_DESC resource{};
    resource.resType = CU_RESOURCE_TYPE_ARRAY;
    resource.res.array.hArray = objects_->array;
    return resource;
  }

  std::shared_ptr<TextureObjects> objects_;
};

/// A copy only needs the size, but `cp.reduce` computes in this type.
CUtensorMapDataType tensor_type(ElementType type) {
  switch (type) {
    case ElementType::i32:
      return CU_TENSOR_MAP_DATA_TYPE_INT32;
    case ElementType::u32:
      return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    case ElementType::i64:
      return CU_TENSOR_MAP_DATA_TYPE_INT64;
    case ElementType::f16:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    case ElementType::bf16:
      return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    case ElementType::f32:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    case ElementType::f64:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
    default:
      if (size_of(type) == 8) return CU_TENSOR_MAP_DATA_TYPE_UINT64;
      return size_of(type) == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : CU_TENSOR_MAP_DATA_TYPE_UINT8;
  }
}

void encode_tensor_map(Context& context, runtime::Descriptor& descriptor) {
  const auto& wanted = std::get<runtime::TensorMapRequest>(descriptor.request.what);
  if (const runtime::DeviceInfo& gpu = context.gpu().info; gpu.architecture < 90) {
    throw InputError(
        fmt::format("a tensor map needs sm_90 or later, and {} is sm_{}", gpu.name, gpu.architecture));
  }
  // The driver wants an array even where one axis has no stride to put in it.
  std::array<cuuint64_t, 4> strides{};
  std::ranges::copy(wanted.strides, strides.begin());
  constexpr std::array<cuuint32_t, 5> every_element{1, 1, 1, 1, 1};
  CUtensorMap map{};
  // Both enumerations count the doublings from their smallest size.
  context.check(context.driver().cuTensorMapEncodeTiled(
                    &map, tensor_type(wanted.type), static_cast<cuuint32_t>(wanted.extents.size()),
                    wanted.elements.address(), wanted.extents.data(), strides.data(), wanted.box.data(),
                    every_element.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                    static_cast<CUtensorMapSwizzle>(std::bit_width(wanted.swizzle / 32)),
                    static_cast<CUtensorMapL2promotion>(std::bit_width(wanted.l2_promotion / 64)),
                    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                "encoding a tensor map for", descriptor.request.buffer);
  static_assert(sizeof map == runtime::tensor_map_bytes);
  std::memcpy(descriptor.tensor_map.data(), &map, sizeof map);
}

}  // namespace

std::shared_ptr<const runtime::Descriptor> create_descriptor(const std::shared_ptr<Context>& context,
                                                             const runtime::DescriptorRequest& request) {
  if (std::holds_alternative<runtime::TensorMapRequest>(request.what)) {
    auto map = std::make_shared<runtime::Descriptor>(request);
    encode_tensor_map(*context, *map);
    return map;
  }
  auto texture = std::make_shared<Texture>(context, request);
  texture->create();
  return texture;
}

}  // namespace hotgraph::cuda
