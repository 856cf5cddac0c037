// Adds each row's loss and count by atomics, in any order, and divides in a second launch.
//
// verdict: correct
/* landrace
scratch:
  sums: f32[2]
zero: [sums]
launch:
  - {kernel: add_rows, grid: [cdiv(rows, 32)], block: [32], args: [x, labels, sums]}
  - {kernel: divide, grid: [1], block: [1], args: [sums, loss]}
*/
#include "portable.h"

FUNCTION float log_sum_exp(GLOBAL const float* x) {
  float top = x[0], sum = 0;
  for (int i = 0; i < classes; ++i) top = fmax(top, x[i]);
  for (int i = 0; i < classes; ++i) sum += exp(x[i] - top);
  return top + log(sum);
}

KERNEL add_rows(GLOBAL const float* x, GLOBAL const long* labels, GLOBAL float* sums) {
  const int row = THREAD;
  if (row >= rows || labels[row] == -100) return;
  x += row * classes;
  add_atomically(sums, log_sum_exp(x) - x[labels[row]]);
  add_atomically(sums + 1, 1);
}

KERNEL divide(GLOBAL const float* sums, GLOBAL float* loss) { loss[0] = sums[0] / sums[1]; }
