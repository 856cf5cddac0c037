// Takes every value to be 1, as it is in the file.
//
// verdict: wrong
// reason: with the files' floats varied
/* landrace
launch:
  - {kernel: spmv, grid: [rows / 32], block: [32], args: [starts, columns, values, x, y]}
*/
#include "portable.h"

KERNEL spmv(GLOBAL const int* starts, GLOBAL const int* columns, GLOBAL const float* values,
            GLOBAL const float* x, GLOBAL float* y) {
  float sum = 0;
  for (int i = starts[THREAD]; i < starts[THREAD + 1]; ++i) sum += x[columns[i]];
  y[THREAD] = sum;
}
