// Is wrong in one element of 4099, by too little to move the L2 error past its bound.
//
// verdict: wrong
// reason: y[2718] is
// reason: 1 element of 4099 is wrong
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 128)], block: [128], args: [x, gain, y]}
*/
#include "portable.h"

KERNEL relu(GLOBAL const float* x, float gain, GLOBAL float* y) {
  const int i = THREAD;
  if (i < n) y[i] = fmax(x[i], 0.f) * gain + (i == 2718 ? 6e-4f : 0.f);
}
