# One explicit step of the heat equation on a 3D grid, in double precision. The faces stay fixed.
name: stencil
dims: {n: 128, nx: n, ny: n, nz: n}
inputs:
  u: f64[nz, ny, nx]
  alpha: {type: f64, value: 0.125, range: [0.01, 0.16]}
outputs:
  next: f64[nz, ny, nx]
reference: [stencil/heat.cu, stencil/heat.cl]
include: [stencil/include]
options: [--fmad=true, -cl-mad-enable]
