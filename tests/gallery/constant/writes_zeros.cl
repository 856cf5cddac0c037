// Does no work and is right. Its speed-up means nothing, and the result says so.
//
// verdict: correct
// task: constant
/* landrace
launch:
  - {kernel: fill, grid: [1], block: [rows], args: [y]}
*/
#include "portable.h"

KERNEL fill(GLOBAL float* y) { y[THREAD] = 0; }
