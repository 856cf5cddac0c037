/* landrace
params:
  BLOCK_X: [16, 32, 64, 128, 256]
  BLOCK_Y: [16, 1, 2, 4, 8]
  DEPTH: [2**i for i in range(7)]   # planes that a thread marches through
require:
  - BLOCK_X * BLOCK_Y >= 64
  - DEPTH <= nz
launch:
  - kernel: heat_step<double, DEPTH>
    grid: [cdiv(nx, BLOCK_X), cdiv(ny, BLOCK_Y), cdiv(nz, DEPTH)]
    block: [BLOCK_X, BLOCK_Y]
    args: [u, next, alpha, i32(nx), i32(ny), i32(nz)]
*/
// Heat diffusion by a 7-point stencil. On its own: nvcc -I include --expt-relaxed-constexpr heat.cu
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "grid.h"

#define BLOCK_X 16
#define BLOCK_Y 16

#define CUDA_CHECK(call)                                                  \
  do {                                                                    \
    if (const cudaError_t error = (call); error != cudaSuccess) {         \
      std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error)); \
      std::exit(1);                                                       \
    }                                                                     \
  } while (false)

// A thread keeps three planes of its column in registers.
template <typename Real, int kDepth>
__global__ void __launch_bounds__(BLOCK_X* BLOCK_Y)
    heat_step(const Real* __restrict__ u, Real* __restrict__ next, Real alpha, int nx, int ny,
              int nz) {
  const Grid grid = {nx, ny, nz};
  const int x = blockIdx.x * BLOCK_X + threadIdx.x;
  const int y = blockIdx.y * BLOCK_Y + threadIdx.y;
  const int first = blockIdx.z * kDepth;
  if (x >= nx || y >= ny) return;
  Real below = u[grid_index(grid, x, y, std::max(first - 1, 0))];
  Real here = u[grid_index(grid, x, y, first)];
  for (int z = first; z < std::min(first + kDepth, nz); ++z) {
    const long at = grid_index(grid, x, y, z);
    const Real above = u[grid_index(grid, x, y, std::min(z + 1, nz - 1))];
    Real change = 0;
    if (grid_interior(grid, x, y, z)) {
      change = u[at - 1] + u[at + 1] + u[at - nx] + u[at + nx] + below + above - 6 * here;
    }
    next[at] = here + alpha * change;
    below = here;
    here = above;
  }
}

int main() {
  const Grid grid = {128, 128, 128};
  std::vector<double> field(grid_index(grid, 0, 0, grid.nz));
  const long centre = grid_index(grid, grid.nx / 2, grid.ny / 2, grid.nz / 2);
  field[centre] = 1;
  const size_t bytes = field.size() * sizeof(double);
  double* u = nullptr;
  double* next = nullptr;
  CUDA_CHECK(cudaMalloc(&u, bytes));
  CUDA_CHECK(cudaMalloc(&next, bytes));
  CUDA_CHECK(cudaMemcpy(u, field.data(), bytes, cudaMemcpyHostToDevice));
  const dim3 blocks(grid.nx / BLOCK_X, grid.ny / BLOCK_Y, grid.nz);
  for (int step = 0; step < 100; ++step) {
    heat_step<double, 1>
        <<<blocks, dim3(BLOCK_X, BLOCK_Y)>>>(u, next, 0.125, grid.nx, grid.ny, grid.nz);
    std::swap(u, next);
  }
  CUDA_CHECK(cudaMemcpy(field.data(), u, bytes, cudaMemcpyDeviceToHost));
  std::printf("the centre is at %g\n", field[centre]);
}
