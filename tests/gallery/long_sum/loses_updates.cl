// Has every thread read, add and write the output, with no atomic.
//
// verdict: wrong
// reason: y[0] is
// reason: family "signed"
/* landrace
zero: [y]
launch:
  - {kernel: sum, grid: [cdiv(n, 32 * 64)], block: [64], args: [x, y]}
*/
#include "portable.h"

KERNEL sum(GLOBAL const float* x, GLOBAL float* y) {
  const int start = THREAD * 32;
  float part = 0;
  for (int i = start; i < start + 32 && i < n; ++i) part += x[i] * x[i];
  const float before = y[0];
  BARRIER();
  y[0] = before + part;
}
