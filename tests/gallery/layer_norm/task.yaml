dims: {rows: 8, cols: 4096}
inputs:
  x: f32[rows, cols]
  w: f32[cols]
  b: f32[cols]
  eps: {type: f32, value: 1e-5}
compute: |
  d = x - mean(x, -1)
  y = d * rsqrt(mean(d * d, -1) + eps) * w + b
outputs: [y]
include: [../include]
cache: warm
