// Conjugate gradient around the example's own kernels. The scalars and the test of the residual ride on the
// dot products, so they cost no launch.

#include "../../../../examples/conjugate_gradient/poisson.cu"
#include "sums.cuh"

extern "C" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);

struct State {
  unsigned goes_on;  // First, for the host to read.
  unsigned finished;
  int iterations_left;
  double rr, goal, alpha, beta;
  double partials[4096];
};

// With no handle, the host tests `goes_on`.
struct Loop {
  unsigned long long handle;
  bool has_handle;
};

#define FOR_EACH_ROW(i) \
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < rows; i += gridDim.x * blockDim.x)

__device__ bool total(double& value, State* s) { return grid_sum(value, s->partials, &s->finished); }

__device__ void decide(double rr, State* s, Loop loop) {
  s->beta = rr / s->rr;
  s->rr = rr;
  s->goes_on = rr > s->goal && s->iterations_left-- > 0;
  if (loop.has_handle) cudaGraphSetConditional(loop.handle, s->goes_on);
}

__global__ void start(int rows, double tol, int limit, const double* b, double* x, double* r, double* p,
                      State* s, Loop loop) {
  double bb = 0;
  FOR_EACH_ROW(i) {
    x[i] = 0;
    r[i] = p[i] = b[i];
    bb += b[i] * b[i];
  }
  if (!total(bb, s)) return;
  s->goal = tol * tol * bb;
  s->iterations_left = limit;
  decide(bb, s, loop);
}

__global__ void find_alpha(int rows, const double* __restrict__ p, const double* __restrict__ q, State* s) {
  double pq = 0;
  FOR_EACH_ROW(i) pq += p[i] * q[i];
  if (total(pq, s)) s->alpha = s->rr / pq;
}

__global__ void add_alpha(int rows, double sign, const double* __restrict__ from, double* __restrict__ to,
                          const State* __restrict__ s) {
  FOR_EACH_ROW(i) to[i] += sign * s->alpha * from[i];
}

__global__ void find_beta(int rows, const double* __restrict__ r, State* s, Loop loop) {
  double rr = 0;
  FOR_EACH_ROW(i) rr += r[i] * r[i];
  if (total(rr, s)) decide(rr, s, loop);
}

__global__ void next_direction(int rows, const double* __restrict__ r, double* __restrict__ p,
                               const State* __restrict__ s) {
  FOR_EACH_ROW(i) p[i] = r[i] + s->beta * p[i];
}

// Both updates and the dot product in one pass, as someone who tunes by hand would have it.
__global__ void step_and_find_beta(int rows, const double* __restrict__ p, const double* __restrict__ q,
                                   double* __restrict__ x, double* __restrict__ r, State* s, Loop loop) {
  const double alpha = s->alpha;
  double rr = 0;
  FOR_EACH_ROW(i) {
    x[i] += alpha * p[i];
    r[i] -= alpha * q[i];
    rr += r[i] * r[i];
  }
  if (total(rr, s)) decide(rr, s, loop);
}
