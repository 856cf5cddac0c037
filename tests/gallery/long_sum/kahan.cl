// Has 64 accumulators, each compensated by Kahan's method.
//
// verdict: correct
/* landrace
zero: [y]
launch:
  - {kernel: sum, grid: [1], block: [64], args: [x, y]}
*/
#include "portable.h"

KERNEL sum(GLOBAL const float* x, GLOBAL float* y) {
  const int length = (n + 63) / 64, start = THREAD * length;
  float part = 0, lost = 0;
  for (int i = start; i < start + length && i < n; ++i) {
    const float term = x[i] * x[i] - lost, next = part + term;
    lost = (next - part) - term;
    part = next;
  }
  add_atomically(y, part);
}
