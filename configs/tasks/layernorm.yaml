# LayerNorm in GPT-2 XL's training, which keeps each row's statistics for the backward pass.
name: layernorm
dims: {tokens: 65536, hidden: 1600}
inputs:
  x: f32[tokens, hidden]
  w: f32[hidden]
  b: f32[hidden]
compute: |
  mu = mean(x, -1)
  centred = x - mu
  rstd = rsqrt(mean(centred * centred, -1) + 1e-5)
  y = centred * rstd * w + b
outputs: [y, mu, rstd]
