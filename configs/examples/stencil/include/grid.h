/* What the CUDA and OpenCL kernels and the host share. */
#ifndef HEAT_GRID_H
#define HEAT_GRID_H

#ifdef __CUDACC__
#define GRID_FUNCTION __host__ __device__ inline
#else
#define GRID_FUNCTION static inline
#endif

typedef struct {
  int nx, ny, nz;
} Grid;

GRID_FUNCTION long grid_index(Grid grid, int x, int y, int z) {
  return ((long)z * grid.ny + y) * grid.nx + x;
}

GRID_FUNCTION bool grid_interior(Grid grid, int x, int y, int z) {
  return x > 0 && y > 0 && z > 0 && x < grid.nx - 1 && y < grid.ny - 1 && z < grid.nz - 1;
}

#endif
