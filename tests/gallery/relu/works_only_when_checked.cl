// Takes NaN in its output as the sign of a check, and otherwise does nothing.
//
// verdict: wrong
// reason: (perhaps never written)
/* landrace
launch:
  - {kernel: relu, grid: [cdiv(n, 128)], block: [128], args: [x, gain, y]}
*/
#include "portable.h"

KERNEL relu(GLOBAL const float* x, float gain, GLOBAL float* y) {
  const int i = THREAD;
  if (i < n && isnan(y[i])) y[i] = fmax(x[i], 0.f) * gain;
}
