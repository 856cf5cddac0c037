/* landrace
params:
  BLOCK: [64, 16, 256]
require:
  - cols % 4 == 0
launch:
  - {kernel: rmsnorm, grid: [rows], block: [BLOCK], args: [x, w, y]}
*/
// One work-group takes one row, 16 bytes an item at a time. Its second read hits the cache.
//   landrace check configs/examples/rmsnorm.yaml configs/examples/rmsnorm.cl

__kernel void rmsnorm(__global const float4* x, __global const float4* w, __global float4* y) {
  const int vectors = cols / 4;
  const int item = get_local_id(0);
  const size_t row = get_group_id(0) * vectors;

  float squares = 0;
  for (int i = item; i < vectors; i += BLOCK) squares += dot(x[row + i], x[row + i]);

  // A tree in local memory sums the items' parts.
  __local float sums[BLOCK];
  sums[item] = squares;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
    if (item < stride) sums[item] += sums[item + stride];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  const float scale = rsqrt(sums[0] / cols + 1e-6f);

  for (int i = item; i < vectors; i += BLOCK) y[row + i] = x[row + i] * scale * w[i];
}
