// Clears negative values with their sign bit, in place of a maximum.
//
// verdict: correct
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 128)], block: [128], args: [x, gain, y]}
*/
#include "portable.h"

KERNEL relu(GLOBAL const float* x, float gain, GLOBAL float* y) {
  const int i = THREAD;
  if (i < n) y[i] = FLOAT_OF(BITS_OF(x[i]) & ~(unsigned)((int)BITS_OF(x[i]) >> 31)) * gain;
}
