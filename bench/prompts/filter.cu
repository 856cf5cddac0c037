/* landrace
launch:
  - kernel: filter
    grid: ["cdiv(width, 32)", "cdiv(height, 8)"]
    block: [32, 8]
    args: [image, weights, filtered]
*/
__global__ void filter(const float* __restrict__ image, const float* __restrict__ weights,
                       float* __restrict__ filtered) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int dy = 0; dy < taps; ++dy) {
    const int row = min(max(y + dy - radius, 0), height - 1);
    for (int dx = 0; dx < taps; ++dx) {
      const int col = min(max(x + dx - radius, 0), width - 1);
      sum += weights[dy * taps + dx] * image[row * width + col];
    }
  }
  filtered[y * width + x] = sum;
}
