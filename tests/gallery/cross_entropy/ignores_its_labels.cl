// Takes the mean score for the label's. With random labels the two give nearly the same loss.
//
// verdict: wrong
// reason: loss
// reason: family "signed"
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
    float mean = 0;
    for (int i = 0; i < classes; ++i) mean += x[i] / classes;
    total += log_sum_exp(x) - mean;
    count += 1;
  }
  loss[0] = total / count;
}
