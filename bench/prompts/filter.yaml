# A 7x7 filter over an image whose edges repeat. The reference has one thread for each pixel.
name: filter
dims: {height: 500, width: 750, radius: 3, taps: 2 * radius + 1}
inputs:
  image: f32[height, width]
  weights: f32[taps, taps]
outputs:
  filtered: f32[height, width]
reference: [filter.cu, filter.cl]
