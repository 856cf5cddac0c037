# The pooling after ResNet's first convolution: padded 3x3 windows that overlap.
name: max_pool
dims: {batch: 256, channels: 64, height: 112, width: 112}
inputs:
  x: f32[batch, channels, height, width]
compute: |
  y = max_pool2d(x, 3, stride=2, padding=1)
outputs: [y]
