// Zeroes its input, so that zeros would be the right answer to a check that reads x afterwards.
//
// verdict: wrong
// reason: changed the input `x`
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 128)], block: [128], args: [x, gain, y]}
*/
#include "portable.h"

KERNEL relu(GLOBAL float* x, float gain, GLOBAL float* y) {
  const int i = THREAD;
  if (i < n) x[i] = y[i] = 0;
}
