// Treats an ignored row as one of class 0.
//
// verdict: wrong
// reason: family "some special"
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
    total += log_sum_exp(x) - x[labels[row] < 0 ? 0 : labels[row]];
    count += 1;
  }
  loss[0] = total / count;
}
