// Each cell of a w x h grid has edges to its neighbours, in compressed sparse rows.
__global__ void connect(int w, int h, int* row_starts, int* neighbours) {
  const int cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (cell > w * h) return;
  row_starts[cell] = 4 * cell;
  if (cell == w * h) return;
  const int x = cell % w, y = cell / w;
  // At the border, a cell stands in for the neighbour that it lacks.
  int* own = neighbours + 4 * cell;
  own[0] = x > 0 ? cell - 1 : cell;
  own[1] = x + 1 < w ? cell + 1 : cell;
  own[2] = y > 0 ? cell - w : cell;
  own[3] = y + 1 < h ? cell + w : cell;
}

// A thread for each vertex of the frontier. The first to reach a neighbour puts it on the next frontier.
__global__ void expand(const int* row_starts, const int* neighbours, const int* frontier, int size, int depth,
                       int* distance, int* next, int* next_size) {
  const int k = blockIdx.x * blockDim.x + threadIdx.x;
  if (k >= size) return;
  const int vertex = frontier[k];
  for (int edge = row_starts[vertex]; edge < row_starts[vertex + 1]; ++edge) {
    const int neighbour = neighbours[edge];
    if (atomicCAS(&distance[neighbour], -1, depth) == -1) next[atomicAdd(next_size, 1)] = neighbour;
  }
}
