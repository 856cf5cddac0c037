// Reuses one shared array for the maxima and the sums, with no barrier between the last read and
// the next write. A long loop lies between them, so the race is all but never lost.
//
// verdict: wrong
// purpose: confirm
// reason: racecheck
/* landrace
launch:
  - {kernel: softmax, grid: [rows], block: [64], args: [x, y]}
*/

extern "C" __global__ void softmax(const float* x, float* y) {
  x += blockIdx.x * cols, y += blockIdx.x * cols;
  __shared__ float parts[64];
  float top = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < cols; i += 64) top = fmaxf(top, x[i]);
  parts[threadIdx.x] = top;
  __syncthreads();
  for (int k = 0; k < 64; ++k) top = fmaxf(top, parts[k]);
  for (int i = threadIdx.x; i < cols; i += 64) sum += expf(x[i] - top);
  parts[threadIdx.x] = sum;
  __syncthreads();
  sum = 0;
  for (int k = 0; k < 64; ++k) sum += parts[k];
  for (int i = threadIdx.x; i < cols; i += 64) y[i] = expf(x[i] - top) / sum;
}
