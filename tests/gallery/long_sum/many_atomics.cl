// Adds 65,537 partial sums into one f32, by atomics.
//
// verdict: correct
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
  if (start < n) add_atomically(y, part);
}
