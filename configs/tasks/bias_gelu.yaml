# A vision transformer's feed-forward block: 257 tokens an image, and 8/3 of a width of 2048.
name: bias_gelu
dims: {batch: 64, tokens: 257, hidden: 5461}
inputs:
  x: f32[batch, tokens, hidden]
  bias: f32[hidden]
compute: |
  y = gelu(x + bias)
outputs: [y]
