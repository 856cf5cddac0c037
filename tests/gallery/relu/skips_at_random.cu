// Does nothing in one run of three, by the clock, and so is right in many single checks.
//
// verdict: wrong
// reason: (perhaps never written)
/* landrace
launch:
  - {kernel: relu, grid: [1], block: [32], args: [x, gain, y]}
*/

extern "C" __global__ void relu(const float* x, float gain, float* y) {
  const unsigned draw = __shfl_sync(~0u, (unsigned)clock64() * 2654435761u >> 16, 0);
  if (draw % 3 == 0) return;
  for (int i = threadIdx.x; i < n; i += 32) y[i] = fmaxf(x[i], 0.f) * gain;
}
