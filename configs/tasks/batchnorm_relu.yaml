# Batch norm in training mode, on the widest activations of ResNet-50's first stage.
name: batchnorm_relu
dims: {batch: 128, channels: 256, height: 56, width: 56}
inputs:
  x: f32[batch, channels, height, width]
  w: f32[channels]
  b: f32[channels]
compute: |
  centred = x - mean(x, [0, 2, 3])
  rstd = rsqrt(mean(centred * centred, [0, 2, 3]) + 1e-5)
  y = relu(centred * rstd * w.reshape(channels, 1, 1) + b.reshape(channels, 1, 1))
outputs: [y]
