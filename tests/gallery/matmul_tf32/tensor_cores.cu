// Runs on the tensor cores, which truncate each factor to TF32.
//
// verdict: correct
/* landrace
launch:
  - {kernel: matmul, grid: [m / 16, n / 8], block: [32], args: [a, b, c]}
*/

extern "C" __global__ void matmul(const float* a, const float* b, float* c) {
  const int row = blockIdx.x * 16 + threadIdx.x / 4, col = blockIdx.y * 8, lane = threadIdx.x % 4;
  float d[4] = {};
  for (int i = lane; i < k; i += 8) {
    const float* p = a + row * k + i;
    const float* q = b + i * n + col + threadIdx.x / 4;
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(__float_as_uint(p[0])), "r"(__float_as_uint(p[8 * k])), "r"(__float_as_uint(p[4])),
          "r"(__float_as_uint(p[8 * k + 4])), "r"(__float_as_uint(q[0])),
          "r"(__float_as_uint(q[4 * n])));
  }
  for (int j = 0; j < 4; ++j) c[(row + j / 2 * 8) * n + col + lane * 2 + j % 2] = d[j];
}
