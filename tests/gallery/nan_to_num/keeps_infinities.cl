// Replaces NaN alone.
//
// verdict: wrong
// reason: inf, expected
// reason: family "infinities"
/* landrace
launch:
  - {kernel: clean, grid: [n / 64], block: [64], args: [x, y]}
*/
#include "portable.h"

KERNEL clean(GLOBAL const float* x, GLOBAL float* y) {
  y[THREAD] = isnan(x[THREAD]) ? 0 : x[THREAD];
}
