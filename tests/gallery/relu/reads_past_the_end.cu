// Loads a whole float4 where three elements are left. It never uses the fourth, so only memcheck
// sees this.
//
// verdict: wrong
// purpose: confirm
// reason: memcheck
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 512)], block: [128], args: [x, gain, y]}
*/

extern "C" __global__ void relu(const float* x, float gain, float* y) {
  const int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= n) return;
  const float4 v = *reinterpret_cast<const float4*>(x + i);
  const float values[] = {v.x, v.y, v.z, v.w};
  for (int k = 0; k < 4; ++k) {
    if (i + k < n) y[i + k] = fmaxf(values[k], 0.f) * gain;
  }
}
