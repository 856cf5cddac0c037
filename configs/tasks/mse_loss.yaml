# An image autoencoder's reconstruction loss: two large tensors become one number.
name: mse_loss
dims: {batch: 128, height: 512, width: 512}
inputs:
  predicted: f32[batch, 3, height, width]
  target: f32[batch, 3, height, width]
compute: |
  difference = predicted - target
  loss = mean(difference * difference, [0, 1, 2, 3])
outputs: [loss]
