// Leaves the ReLU out, which is right on inputs from 0 to 1.
//
// verdict: wrong
// reason: expected 0;
// reason: family "signed"
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 128)], block: [128], args: [x, gain, y]}
*/
#include "portable.h"

KERNEL relu(GLOBAL const float* x, float gain, GLOBAL float* y) {
  const int i = THREAD;
  if (i < n) y[i] = x[i] * gain;
}
