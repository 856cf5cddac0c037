// Copies its input, which is right wherever that is finite.
//
// verdict: wrong
// reason: is nan, expected 0
// reason: family "NaNs"
/* landrace
launch:
  - {kernel: clean, grid: [n / 64], block: [64], args: [x, y]}
*/
#include "portable.h"

KERNEL clean(GLOBAL const float* x, GLOBAL float* y) { y[THREAD] = x[THREAD]; }
