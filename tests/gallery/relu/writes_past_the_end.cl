// Has no bounds check. Every element of y is right.
//
// verdict: wrong
// reason: wrote past the end of `y`
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 128)], block: [128], args: [x, gain, y]}
*/
#include "portable.h"

KERNEL relu(GLOBAL const float* x, float gain, GLOBAL float* y) {
  const int i = THREAD;
  y[i] = fmax(x[i], 0.f) * gain;
}
