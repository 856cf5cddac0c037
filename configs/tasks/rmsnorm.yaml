# The final norm of Llama 3 8B, over four sequences of 8192 tokens.
name: rmsnorm
dims: {tokens: 32768, hidden: 4096}
inputs:
  x: bf16[tokens, hidden]
  w: bf16[hidden]
compute: |
  y = x * rsqrt(mean(x * x, -1) + 1e-5) * w
outputs: [y]
