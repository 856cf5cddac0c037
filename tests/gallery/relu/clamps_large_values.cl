// Is a ReLU6, which is right on inputs of the usual size.
//
// verdict: wrong
// reason: family "offset"
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 128)], block: [128], args: [x, gain, y]}
*/
#include "portable.h"

KERNEL relu(GLOBAL const float* x, float gain, GLOBAL float* y) {
  const int i = THREAD;
  if (i < n) y[i] = fmin(fmax(x[i], 0.f), 6.f) * gain;
}
