/* landrace
params:
  BLOCK: [128, 64]
scratch:
  total: f32[1]
  shifted: f32[n]
zero: [total]
launch:
  - kernel: "shift<BLOCK>"
    grid: [n / BLOCK]
    block: [BLOCK]
    cluster: [16]
    shared: 65536
    args: [x, gain, "f32(0.25)", "i64(n)", shifted]
  - {kernel: divide, grid: [n / 256], block: [256], cooperative: true, args: [x, shifted, total, y]}
  - {kernel: advance, grid: [4, 2, 2], block: [32, 4, 2], args: [x, state]}
*/
#include <cooperative_groups.h>

// Each value goes through the far end of the next block's shared memory.
template <int kBlock>
__global__ void shift(const float* x, float gain, float offset, long long count, float* shifted) {
  extern __shared__ float tile[];
  const auto cluster = cooperative_groups::this_cluster();
  float* slot =
      cluster.map_shared_rank(tile, (cluster.block_rank() + 1) % 16) + 16000 + threadIdx.x;
  const int i = blockIdx.x * kBlock + threadIdx.x;
  cluster.sync();
  *slot = x[i] * gain + offset;
  cluster.sync();
  shifted[i] = count == n ? *slot : INFINITY;
  cluster.sync();
}

extern "C" __global__ void divide(const float* x, const float* shifted, float* total, float* y) {
  const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(total, x[i] * x[i]);
  cooperative_groups::this_grid().sync();
  y[i] = shifted[i] / *total;
}

extern "C" __global__ void advance(const float* x, float* state) {
  const auto i = cooperative_groups::this_grid().thread_rank();
  state[i] += x[i];
}
