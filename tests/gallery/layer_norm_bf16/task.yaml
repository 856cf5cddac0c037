# One rounding to bf16 is 30 times the error of a variance over cols - 1.
dims: {rows: 32, cols: 4096}
inputs:
  x: bf16[rows, cols]
  w: bf16[cols]
  b: bf16[cols]
  eps: {type: f32, value: 1e-5}
compute: |
  d = x - mean(x, -1)
  y = d * rsqrt(mean(d * d, -1) + eps) * w + b
outputs: [y]
include: [../include]
cache: warm
