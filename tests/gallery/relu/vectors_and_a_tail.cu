// Loads float4s while four elements are left.
//
// verdict: correct
// purpose: confirm
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 512)], block: [128], args: [x, gain, y]}
*/

extern "C" __global__ void relu(const float* x, float gain, float* y) {
  const int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 4 > n) {
    for (int k = i; k < n; ++k) y[k] = fmaxf(x[k], 0.f) * gain;
    return;
  }
  const float4 v = __ldg(reinterpret_cast<const float4*>(x + i));
  *reinterpret_cast<float4*>(y + i) = {fmaxf(v.x, 0.f) * gain, fmaxf(v.y, 0.f) * gain,
                                       fmaxf(v.z, 0.f) * gain, fmaxf(v.w, 0.f) * gain};
}
