# The residual add and the norm that follows it, twice in each layer of Llama 3 70B.
name: rmsnorm_residual
dims: {tokens: 16384, hidden: 8192}
inputs:
  x: bf16[tokens, hidden]
  residual: bf16[tokens, hidden]
  w: bf16[hidden]
  eps: {type: f32, value: 1e-5}
compute: |
  residual = bf16(x + residual)
  y = residual * rsqrt(mean(residual * residual, -1) + eps) * w
outputs: [y]
updates: [residual]
