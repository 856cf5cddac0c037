// Gives a finite value where the mean over no rows is NaN.
//
// verdict: wrong
// reason: is 0, expected nan
// reason: family "all special"
/* landrace
launch:
  - {kernel: mean_loss, grid: [1], block: [1], args: [x, labels, loss]}
*/
#include "portable.h"

FUNCTION float log_sum_exp(GLOBAL const float* x) {
  float top = x[0], sum = 0;
  for (int i = 0; i < classes; ++i) top = fmax(top, x[i]);
  for (int i = 0; i < classes; ++i) sum += exp(x[i] - top);
  return top + log(sum);
}

KERNEL mean_loss(GLOBAL const float* x, GLOBAL const long* labels, GLOBAL float* loss) {
  float total = 0, count = 0;
  for (int row = 0; row < rows; ++row, x += classes) {
    if (labels[row] == -100) continue;
    total += log_sum_exp(x) - x[labels[row]];
    count += 1;
  }
  loss[0] = total / fmax(count, 1.f);
}
