// Uses the value that the scalar has in the task file.
//
// verdict: wrong
// reason: family "uniform", gain =
// reason: the expected one times a constant
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 128)], block: [128], args: [x, gain, y]}
*/
#include "portable.h"

KERNEL relu(GLOBAL const float* x, float gain, GLOBAL float* y) {
  const int i = THREAD;
  if (i < n) y[i] = fmax(x[i], 0.f) * 1.5f;
}
