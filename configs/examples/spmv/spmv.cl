/* landrace
params:
  GROUP: [128, 16, 32, 64, 256]
  LANES: [32, 1, 2, 4, 8, 16]       # work-items that share a row
  PASSES: [1, 2, 4]                 # rows that they take in turn
require:
  - LANES <= GROUP
launch:
  - kernel: csr_vector
    grid: [cdiv(rows, GROUP / LANES * PASSES)]
    block: [GROUP]
    args: [i32(rows), row_start, columns, values, x, y]
*/
// The product of a CSR matrix and a vector, with a part of a work-group for each row.
#define GROUP 128
#define LANES 32
#define PASSES 1

__kernel void csr_vector(const int rows, __global const int* restrict row_start,
                         __global const int* restrict columns,
                         __global const float* restrict values, __global const float* restrict x,
                         __global float* restrict y) {
  const int item = get_local_id(0);
  const int lane = item % LANES;
#if LANES > 1
  __local float sums[GROUP];
#endif
  for (int pass = 0; pass < PASSES; ++pass) {
    const int row = (get_group_id(0) * PASSES + pass) * (GROUP / LANES) + item / LANES;
    float sum = 0;
    if (row < rows) {
      const int end = row_start[row + 1];
      for (int k = row_start[row] + lane; k < end; k += LANES) sum += values[k] * x[columns[k]];
    }
#if LANES > 1
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane == 0) {
      for (int other = 1; other < LANES; ++other) sum += sums[item + other];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    if (row < rows && lane == 0) y[row] = sum;
  }
}
