// The arithmetic of workers/oracle/product_block.h. A block is eight warps of 32 threads.
//
// Local memory holds a few terms' factors: a line for each term, with a slot for each row and then
// each column. A thread has the sums of 4 x 8 slots of its warp's 32 x 32, laid out as an `mma`
// wants them: rows GROUP + 8 i, and columns 2 MEMBER + 8 (j / 2) + j % 2.

#ifdef __CUDACC__
#define BLOCK_MEMORY __shared__ __align__(16) double factors[3200];
#define LOCAL
#define BARRIER __syncthreads()
#define IN_BLOCK ((int)threadIdx.x)
#define UNROLLED _Pragma("unroll")
#define PRODUCT_F32 __fmul_rn
#else
#define BLOCK_MEMORY local double factors[3200];
#define LOCAL local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define IN_BLOCK ((int)get_local_id(0))
#define UNROLLED
#define PRODUCT_F32 PRODUCT
#endif

#define WARP (IN_BLOCK / 32)
#define GROUP (IN_BLOCK % 32 / 4)
#define MEMBER (IN_BLOCK % 4)

// Slots are shuffled within each eight columns, so that a warp stores whole sectors of results.
FUNCTION int column_in(int slot) { return (slot & ~7) + (slot & 7) / 2 + (slot & 1) * 4; }

#define FOR_EACH_SUM UNROLLED for (int i = 0; i < 4; ++i) UNROLLED for (int j = 0; j < 8; ++j)
#define ROW_SLOT (GROUP + 8 * i)
#define COLUMN_SLOT (2 * MEMBER + j / 2 * 8 + j % 2)

// `a` and `b` are the warp's first row and column in the first line. Lines are `pitch` apart.
FUNCTION void add_doubles(double sums[4][8], LOCAL const double* a, LOCAL const double* b,
                          int terms, int pitch, u32 jitter) {
#if __CUDA_ARCH__ >= 900
  UNROLLED for (int first = 0; first < terms; first += 4) {
    const int at = (first + MEMBER) * pitch + GROUP;
    FOR_EACH_SUM {
      if (i % 2 != 0 || j % 2 != 0) continue;
      asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
          "{%0, %1, %2, %3};"
          : "+d"(sums[i][j]), "+d"(sums[i][j + 1]), "+d"(sums[i + 1][j]), "+d"(sums[i + 1][j + 1])
          : "d"(a[at + 8 * i]), "d"(a[at + 8 * i + 8]), "d"(b[at + 4 * j]));
    }
  }
#else
  ROLLED for (int at = 0; at < terms * pitch; at += pitch) {
    FOR_EACH_SUM sums[i][j] = fma(a[at + ROW_SLOT], b[at + COLUMN_SLOT], sums[i][j]);
  }
#endif
}

// As `add` with a jitter, but in f32 throughout.
FUNCTION float add_jittered(float a, float b, u32 jitter) {
  const float sum = a + b;
  const int noise = (int)((as_uint(a) * 0x9e3779b1u + as_uint(b) + jitter) * 0x85ebca6bu);
  const float moved = a + fma((float)noise * 0x1p-55f, fmax(fabs(a), fabs(b)), b);
  return sum != 0 && a != 0 && b != 0 && isfinite(sum) ? moved : sum;
}

FUNCTION void add_floats(float sums[4][8], LOCAL const float* a, LOCAL const float* b, int terms,
                         int pitch, u32 jitter) {
  ROLLED for (int at = 0; at < terms * pitch; at += pitch) {
    if (jitter == 0) {
      FOR_EACH_SUM sums[i][j] += PRODUCT_F32(a[at + ROW_SLOT], b[at + COLUMN_SLOT]);
    } else {
      FOR_EACH_SUM sums[i][j] =
          add_jittered(sums[i][j], PRODUCT_F32(a[at + ROW_SLOT], b[at + COLUMN_SLOT]), jitter);
    }
  }
}
