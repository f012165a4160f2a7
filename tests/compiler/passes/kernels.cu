struct Options {
  int count;
  double step;
};
__constant__ float table[2];
__constant__ Options options;

__device__ float helper(float v) { return v * table[1] * options.step; }
__global__ void saxpy(int n, float a, const float* x, float* y) { y[n] += a * helper(x[n]); }
__global__ void packed(Options o, float4* v, int2 pair, bool flag) { v->x = o.step + pair.x + flag; }
