name: norm_silu
dims: {rows: 256, cols: 1500}
inputs:
  x: f32[rows, cols]
  gamma: f32[cols]
  beta: f32[cols]
  eps: {type: f32, value: 1e-5}
compute: |
  y = silu(layer_norm(x, [cols], gamma, beta, eps))
outputs: [y]
