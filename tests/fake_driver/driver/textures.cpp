#include <cstring>

#include "tests/fake_driver/driver/state.hpp"

namespace hotgraph::fake {
namespace {

CUresult create_view(unsigned long long* handle, const char* kind, const CUDA_RESOURCE_DESC& resource) {
  if (resource.resType == CU_RESOURCE_TYPE_ARRAY) {
    (void)find<Object>(resource.res.array.hArray);
  } else if (memory_at(resource.res.linear.devPtr) == nullptr) {
    violate("memory that is not allocated");
  }
  return hand_out(handle, create<Object>(kind));
}

}  // namespace

CUresult api::cuArray3DCreate(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  require(shape->Width > 0);
  return hand_out(array, create<Object>("array"));
}

CUresult api::cuArrayDestroy(CUarray array) { return destroy(find<Object>(array)); }

CUresult api::cuTexObjectCreate(CUtexObject* texture, const CUDA_RESOURCE_DESC* resource,
                                const CUDA_TEXTURE_DESC*, const CUDA_RESOURCE_VIEW_DESC*) {
  return create_view(texture, "texture", *resource);
}

CUresult api::cuTexObjectDestroy(CUtexObject texture) {
  return destroy(find<Object>(reinterpret_cast<void*>(texture)));
}

CUresult api::cuSurfObjectCreate(CUsurfObject* surface, const CUDA_RESOURCE_DESC* resource) {
  return create_view(surface, "surface", *resource);
}

CUresult api::cuSurfObjectDestroy(CUsurfObject surface) {
  return destroy(find<Object>(reinterpret_cast<void*>(surface)));
}

CUresult api::cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType, cuuint32_t, void* address,
                                     const cuuint64_t*, const cuuint64_t*, const cuuint32_t*,
                                     const cuuint32_t*, CUtensorMapInterleave, CUtensorMapSwizzle,
                                     CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  std::memcpy(map, static_cast<const void*>(&address), sizeof address);
  return CUDA_SUCCESS;
}

}  // namespace hotgraph::fake
