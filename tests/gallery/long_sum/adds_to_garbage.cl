// Adds to an output that nothing has cleared.
//
// verdict: wrong
// reason: is nan
// reason: lists them under `zero`
/* landrace
launch:
  - {kernel: sum, grid: [cdiv(n, 32 * 64)], block: [64], args: [x, y]}
*/
#include "portable.h"

KERNEL sum(GLOBAL const float* x, GLOBAL float* y) {
  const int start = THREAD * 32;
  float part = 0;
  for (int i = start; i < start + 32 && i < n; ++i) part += x[i] * x[i];
  if (start < n) add_atomically(y, part);
}
