# The pooling in DenseNet-121's first transition layer.
name: avg_pool
dims: {batch: 256, channels: 128, height: 56, width: 56}
inputs:
  x: f32[batch, channels, height, width]
compute: |
  y = avg_pool2d(x, 2, stride=2)
outputs: [y]
