struct Lens {
  int w, h;
  float k, zoom;

  /// Where in the photo a pixel of the result comes from. A pixel's centre is at its index plus a half.
  __device__ float2 source(int x, int y) const {
    const float dx = x + 0.5f - 0.5f * w, dy = y + 0.5f - 0.5f * h;
    const float radius_squared = 4 * (dx * dx + dy * dy) / (float(w) * w + float(h) * h);
    const float scale = (1 + k * radius_squared) / zoom;
    return {0.5f * w + scale * dx, 0.5f * h + scale * dy};
  }
};

__global__ void undistort(cudaTextureObject_t photo, Lens lens, uchar3* view) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= lens.w || y >= lens.h) return;
  const float2 at = lens.source(x, y);
  const float4 colour = tex2D<float4>(photo, at.x, at.y);
  view[y * lens.w + x] = make_uchar3(rintf(255 * colour.x), rintf(255 * colour.y), rintf(255 * colour.z));
}

__global__ void reference(const unsigned char* photo, Lens lens, unsigned char* view) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= lens.w || y >= lens.h) return;
  const float2 at = lens.source(x, y);
  const int left = floorf(at.x - 0.5f), top = floorf(at.y - 0.5f);
  for (int channel = 0; channel < 3; ++channel) {
    float sum = 0;
    for (int row = max(top, 0); row < min(top + 2, lens.h); ++row) {
      for (int column = max(left, 0); column < min(left + 2, lens.w); ++column) {
        const float weight = (1 - fabsf(at.x - 0.5f - column)) * (1 - fabsf(at.y - 0.5f - row));
        sum += weight * photo[(row * lens.w + column) * 3 + channel];
      }
    }
    view[(y * lens.w + x) * 3 + channel] = rintf(sum);
  }
}
