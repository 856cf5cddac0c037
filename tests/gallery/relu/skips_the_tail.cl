// Its grid is rounded down.
//
// verdict: wrong
// reason: y[4096] is nan
// reason: first of 3 wrong elements
// reason: only the tail is wrong
/* landrace
launch:
  - {kernel: relu, grid: [n / 128], block: [128], args: [x, gain, y]}
*/
#include "portable.h"

KERNEL relu(GLOBAL const float* x, float gain, GLOBAL float* y) {
  const int i = THREAD;
  y[i] = fmax(x[i], 0.f) * gain;
}
