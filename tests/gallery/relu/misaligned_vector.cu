// Peels one element off the front, and so loads each float4 from an address that is no multiple of
// 16.
//
// verdict: crash
// reason: misaligned
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 512)], block: [128], args: [x, gain, y]}
*/

extern "C" __global__ void relu(const float* x, float gain, float* y) {
  const int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x) + 1;
  if (i == 1) y[0] = fmaxf(x[0], 0.f) * gain;
  if (i + 4 > n) {
    for (int k = i; k < n; ++k) y[k] = fmaxf(x[k], 0.f) * gain;
    return;
  }
  const float4 v = *reinterpret_cast<const float4*>(x + i);
  y[i] = fmaxf(v.x, 0.f) * gain;
  y[i + 1] = fmaxf(v.y, 0.f) * gain;
  y[i + 2] = fmaxf(v.z, 0.f) * gain;
  y[i + 3] = fmaxf(v.w, 0.f) * gain;
}
