/* landrace
params:
  GROUP_X: [8, 16, 32, 64, 128]
  GROUP_Y: [8, 1, 2, 4]
  DEPTH: [8, 1, 2, 4, 16]           # planes that a work-item marches through
require:
  - GROUP_X * GROUP_Y <= 256
  - DEPTH <= nz
launch:
  - kernel: heat_step
    grid: [cdiv(nx, GROUP_X), cdiv(ny, GROUP_Y), cdiv(nz, DEPTH)]
    block: [GROUP_X, GROUP_Y]
    args: [u, next, alpha, i32(nx), i32(ny), i32(nz)]
*/
// Heat diffusion by a 7-point stencil.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#include "grid.h"

#ifndef DEPTH
#define DEPTH 8
#endif

// A work-item keeps three planes of its column in registers.
__kernel void heat_step(__global const double* restrict u, __global double* restrict next,
                        const double alpha, const int nx, const int ny, const int nz) {
  const Grid grid = {nx, ny, nz};
  const int x = get_global_id(0);
  const int y = get_global_id(1);
  const int first = get_global_id(2) * DEPTH;
  if (x >= nx || y >= ny) return;
  double below = u[grid_index(grid, x, y, max(first - 1, 0))];
  double here = u[grid_index(grid, x, y, first)];
  for (int z = first; z < min(first + DEPTH, nz); ++z) {
    const long at = grid_index(grid, x, y, z);
    const double above = u[grid_index(grid, x, y, min(z + 1, nz - 1))];
    double change = 0;
    if (grid_interior(grid, x, y, z)) {
      change = u[at - 1] + u[at + 1] + u[at - nx] + u[at + nx] + below + above - 6 * here;
    }
    next[at] = here + alpha * change;
    below = here;
    here = above;
  }
}
