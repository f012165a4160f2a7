struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};
__global__ void plane(cudaTextureObject_t t, float* y) { *y = tex2D<float>(t, 0, 0); }
__global__ void either(cudaTextureObject_t t, float* y) { *y = tex1D<float>(t, 0) + tex1Dfetch<float>(t, 0); }
__global__ void colour(cudaTextureObject_t t, float* y) { *y = tex2D<float4>(t, 0, 0).z; }
__global__ void keep(cudaTextureObject_t t, void* to) { *static_cast<cudaTextureObject_t*>(to) = t; }
__global__ void tile(const __grid_constant__ TensorMap) {}
