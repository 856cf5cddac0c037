// Kernels that measure a device's ceilings, in the dialect of oracle/dialect.cl.

KERNEL copy(GLOBAL Bytes16* to, GLOBAL const Bytes16* from, i64 n) {
  FOR_EACH(i, n) to[i] = from[i];
}

// Each thread has four loads in flight. `n` counts runs of 1024 vectors, times 256.
#define FOUR_LOADS(i)                                                \
  const i64 at = ON_CPU ? 4 * i : (i >> 8) * 1024 + (i & 255), gap = ON_CPU ? 1 : 256; \
  const Bytes16 a = from[at], b = from[at + gap], c = from[at + 2 * gap], d = from[at + 3 * gap];

KERNEL copy_four(GLOBAL Bytes16* to, GLOBAL const Bytes16* from, i64 n) {
  FOR_EACH(i, n) {
    FOUR_LOADS(i)
    to[at] = a;
    to[at + gap] = b;
    to[at + 2 * gap] = c;
    to[at + 3 * gap] = d;
  }
}

#define FOLDED(v) (v.x ^ v.y ^ v.z ^ v.w)

KERNEL read_four(GLOBAL u32* rarely, GLOBAL const Bytes16* from, i64 n) {
  Bytes16 sum;
  sum.x = sum.y = sum.z = sum.w = 0;
  FOR_EACH(i, n) {
    FOUR_LOADS(i)
#ifdef __CUDACC__
    sum.x ^= FOLDED(a) ^ FOLDED(b) ^ FOLDED(c) ^ FOLDED(d);
#else
    sum ^= a ^ b ^ c ^ d;
#endif
  }
  if (FOLDED(sum) == 0x12345678) *rarely = 1;
}

#if ON_CPU
typedef float16 Floats;
typedef double8 Doubles;
#else
typedef float Floats;
typedef double Doubles;
#endif

// A round is 6 fused multiply-adds a lane.
#define MULTIPLY_ADD(name, Lanes)                                                      \
  KERNEL name(GLOBAL Lanes* results, int rounds, float m, float k) {                   \
    const Lanes factor = m, term = k;                                                  \
    Lanes a = term * (float)THREAD, b = a + 1, c = a + 2, d = a + 3, e = a + 4, f = a + 5;    \
    _Pragma("unroll 32") for (int turn = 0; turn < rounds; ++turn) {                   \
      a = fma(a, factor, term), b = fma(b, factor, term), c = fma(c, factor, term);    \
      d = fma(d, factor, term), e = fma(e, factor, term), f = fma(f, factor, term);    \
    }                                                                                  \
    results[THREAD] = a + b + c + d + e + f;                                           \
  }

MULTIPLY_ADD(multiply_add, Floats)
MULTIPLY_ADD(multiply_add_f64, Doubles)
