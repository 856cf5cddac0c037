// Sums through shared memory with no __syncwarp, so the compiler may read every term before it
// stores any sum, and does.
//
// verdict: wrong
// reason: y[0, 0] is
// reason: family "signed"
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
  __shared__ float sums[48];
  sums[threadIdx.x] = sum;
  if (threadIdx.x < 16) sums[threadIdx.x + 32] = 0;
  __syncwarp();
  for (int step = 16; step > 0; step /= 2) sums[threadIdx.x] += sums[threadIdx.x + step];
  __syncwarp();
  sum = sums[0];
  for (int i = threadIdx.x; i < cols; i += 32) y[i] = __fdividef(__expf(x[i] - top), sum);
}
