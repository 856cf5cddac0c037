# The start of a residual block at the top level of Stable Diffusion XL's U-Net.
name: groupnorm_silu
dims: {batch: 32, channels: 320, height: 128, width: 128}
inputs:
  x: f16[batch, channels, height, width]
  w: f16[channels]
  b: f16[channels]
compute: |
  y = silu(group_norm(x, 32, w, b, 1e-5))
outputs: [y]
