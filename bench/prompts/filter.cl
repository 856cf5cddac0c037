/* landrace
launch:
  - kernel: filter
    grid: ["cdiv(width, 32)", "cdiv(height, 8)"]
    block: [32, 8]
    args: [image, weights, filtered]
*/
__kernel void filter(__global const float* restrict image, __global const float* restrict weights,
                     __global float* restrict filtered) {
  const int x = get_global_id(0);
  const int y = get_global_id(1);
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int dy = 0; dy < taps; ++dy) {
    const int row = clamp(y + dy - radius, 0, height - 1);
    for (int dx = 0; dx < taps; ++dx) {
      const int col = clamp(x + dx - radius, 0, width - 1);
      sum += weights[dy * taps + dx] * image[row * width + col];
    }
  }
  filtered[y * width + x] = sum;
}
