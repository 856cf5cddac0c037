// Counts on a warp's threads running in step, which they need not do. They do here, so only
// racecheck sees this.
//
// verdict: wrong
// purpose: confirm
// reason: racecheck
/* landrace
launch:
  - {kernel: softmax, grid: [rows], block: [32], args: [x, y]}
*/

extern "C" __global__ void softmax(const float* x, float* y) {
  x += blockIdx.x * cols, y += blockIdx.x * cols;
  float top = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < cols; i += 32) top = fmaxf(top, x[i]);
  for (int step = 16; step > 0; step /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, step));
  for (int i = threadIdx.x; i < cols; i += 32) sum += __expf(x[i] - top);
  __shared__ volatile float sums[32];
  sums[threadIdx.x] = sum;
  for (int step = 16; step > 0; step /= 2) {
    sum += sums[threadIdx.x ^ step];
    sums[threadIdx.x] = sum;
  }
  for (int i = threadIdx.x; i < cols; i += 32) y[i] = __fdividef(__expf(x[i] - top), sum);
}
