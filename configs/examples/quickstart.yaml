# A transformer layer's residual add and RMSNorm, small enough to search on a laptop's CPU.
name: quickstart
dims: {rows: 2048, cols: 2048}
inputs:
  x: f32[rows, cols]
  residual: f32[rows, cols]
  w: f32[cols]
compute: |
  h = x + residual
  y = h * rsqrt(mean(h * h, -1) + 1e-6) * w
outputs: [y, h]
