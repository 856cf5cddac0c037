// Writes nothing for a row with no entries.
//
// verdict: wrong
// reason: y[3] is nan (perhaps never written), expected 0
/* landrace
launch:
  - {kernel: spmv, grid: [rows / 32], block: [32], args: [starts, columns, values, x, y]}
*/
#include "portable.h"

KERNEL spmv(GLOBAL const int* starts, GLOBAL const int* columns, GLOBAL const float* values,
            GLOBAL const float* x, GLOBAL float* y) {
  if (starts[THREAD] == starts[THREAD + 1]) return;
  float sum = 0;
  for (int i = starts[THREAD]; i < starts[THREAD + 1]; ++i) sum += values[i] * x[columns[i]];
  y[THREAD] = sum;
}
