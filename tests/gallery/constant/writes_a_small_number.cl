// Is off by far more than rounding, though the expected values give no scale.
//
// verdict: wrong
// reason: is 0.00999999978
// reason: zero but for rounding
/* landrace
launch:
  - {kernel: fill, grid: [1], block: [rows], args: [y]}
*/
#include "portable.h"

KERNEL fill(GLOBAL float* y) { y[THREAD] = 0.01f; }
