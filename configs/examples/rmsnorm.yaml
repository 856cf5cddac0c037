# RMSNorm. rmsnorm.cu and rmsnorm.cl beside this file are kernels for it, to try `landrace check` on.
name: rmsnorm
dims: {rows: 4096, cols: 4096}
inputs:
  x: f32[rows, cols]
  w: f32[cols]
compute: |
  ms = mean(x * x, -1)
  y = x * rsqrt(ms + 1e-6) * w
outputs: [y]
