/* landrace
params:
  BLOCK: [256, 128, 512]
require:
  - cols % 4 == 0
launch:
  - {kernel: rmsnorm, grid: [rows], block: [BLOCK], args: [x, w, y]}
*/
// One block takes one row, 16 bytes a thread at a time. Its second read of the row hits the cache.
//   landrace check configs/examples/rmsnorm.yaml configs/examples/rmsnorm.cu

extern "C" __global__ void rmsnorm(const float4* x, const float4* w, float4* y) {
  constexpr int kVectors = cols / 4;
  const size_t row = static_cast<size_t>(blockIdx.x) * kVectors;

  float squares = 0;
  for (int i = threadIdx.x; i < kVectors; i += BLOCK) {
    const float4 v = x[row + i];
    squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
  }

  // Shuffles sum within each warp, and shared memory carries the sums between warps.
  __shared__ float warp_sums[BLOCK / 32];
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0u, squares, lanes);
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = squares;
  __syncthreads();
  float total = 0;
  for (int warp = 0; warp < BLOCK / 32; ++warp) total += warp_sums[warp];
  const float scale = rsqrtf(total / cols + 1e-6f);

  for (int i = threadIdx.x; i < kVectors; i += BLOCK) {
    const float4 v = x[row + i];
    const float4 g = w[i];
    y[row + i] = {v.x * scale * g.x, v.y * scale * g.y, v.z * scale * g.z, v.w * scale * g.w};
  }
}
