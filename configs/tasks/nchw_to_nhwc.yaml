# The change of layout before a tensor-core convolution in ResNet-50.
name: nchw_to_nhwc
dims: {batch: 256, channels: 256, height: 56, width: 56}
inputs:
  x: f16[batch, channels, height, width]
compute: |
  y = x.permute(0, 2, 3, 1)
outputs: [y]
