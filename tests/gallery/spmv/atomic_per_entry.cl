// Gives each row 8 threads, which add every product by an atomic.
//
// verdict: correct
/* landrace
zero: [y]
launch:
  - {kernel: spmv, grid: [rows], block: [8], args: [starts, columns, values, x, y]}
*/
#include "portable.h"

KERNEL spmv(GLOBAL const int* starts, GLOBAL const int* columns, GLOBAL const float* values,
            GLOBAL const float* x, GLOBAL float* y) {
  for (int i = starts[BLOCK] + IN_BLOCK; i < starts[BLOCK + 1]; i += 8) {
    add_atomically(y + BLOCK, values[i] * x[columns[i]]);
  }
}
