// --- tile_word:
// Where a 16-byte part of a 128-byte row lies in a tile. Each of eight rows has its parts in
// another order, so a column of parts covers all banks. This is also wgmma's 128-byte swizzle.
__device__ inline int tile_word(int row, int part) { return row * 32 + (part ^ row % 8) * 4; }

// --- tile_allocation:
// The swizzle goes by addresses, so tiles start at multiples of 1024 bytes.
__device__ inline float* tile_allocation() {
  extern __shared__ __align__(16) float tile_words[];
  return tile_words + (0u - unsigned(__cvta_generic_to_shared(tile_words))) % 1024 / 4;
}

// --- tile_copy:
// Starts to copy one part. Waiting leaves the last PENDING committed groups in flight.
__device__ inline void tile_copy(float* to, const void* from) {
#if __CUDA_ARCH__ >= 800
  const unsigned shared = __cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(from) : "memory");
#else
  *(uint4*)to = *(const uint4*)from;
#endif
}
__device__ inline void tile_copy_commit() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}
template <int PENDING>
__device__ inline void tile_copy_wait() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

// --- tile_store: f32 store
// Rounds and writes one part. The compiler would write a part of shared memory word by word.
template <class T>
__device__ inline void tile_store(T* to, const float* terms) {
  if (!__isShared(to)) return store<16 / sizeof(T)>(to, terms);
  const unsigned shared = __cvta_generic_to_shared(to);
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(shared),
               "r"(pack_word(to, terms, 0)), "r"(pack_word(to, terms, 1)),
               "r"(pack_word(to, terms, 2)), "r"(pack_word(to, terms, 3))
               : "memory");
}

// --- tile_store_f16: f16 tile_store
__device__ inline void tile_store_f16(float* to, const float* terms) {
  tile_store((f16*)to, terms);
}

// --- tile_store_bf16: bf16 tile_store
__device__ inline void tile_store_bf16(float* to, const float* terms) {
  tile_store((bf16*)to, terms);
}

// --- tile_store_tf32: tile_store
// A tensor core would cut the last 13 bits off, which biases a sum.
__device__ inline float to_tf32(float x) {
  unsigned bits;
#if __CUDA_ARCH__ >= 900
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
#endif
  return __uint_as_float(bits);
}
__device__ inline void tile_store_tf32(float* to, const float* terms) {
  const float rounded[4] = {to_tf32(terms[0]), to_tf32(terms[1]), to_tf32(terms[2]),
                            to_tf32(terms[3])};
  tile_store(to, rounded);
}

// --- tile_store_split_tf32: tile_store_tf32
// What rounding loses goes to a second plane, which keeps 22 bits in all.
__device__ inline void tile_store_split_tf32(float* to, const float* terms, int plane) {
  float rests[4];
#pragma unroll
  for (int i = 0; i < 4; ++i)
    rests[i] = terms[i] - __uint_as_float(__float_as_uint(to_tf32(terms[i])) & 0xffffe000u);
  tile_store_tf32(to, terms);
  tile_store_tf32(to + plane, rests);
}

// --- tile_store_split_mixed: bf16 tile_store_tf32
// What rounding to TF32 loses, and what it keeps, both in bf16. The two SIDEs of a product have
// them in opposite order, so that each rest meets the other's value. That keeps 20 bits in all.
template <int SIDE>
__device__ inline unsigned tile_correction(float term) {
  const float kept = __uint_as_float(__float_as_uint(to_tf32(term)) & 0xffffe000u);
  const float pair[2] = {SIDE == 0 ? term - kept : kept, SIDE == 0 ? kept : term - kept};
  return pack_word((const bf16*)nullptr, pair, 0);
}
template <int SIDE>
__device__ inline void tile_store_split_mixed(float* to, const float* terms, int plane) {
  float corrections[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) corrections[i] = __uint_as_float(tile_correction<SIDE>(terms[i]));
  tile_store_tf32(to, terms);
  tile_store(to + plane, corrections);
}

// --- tile_store_split_bf16: tile_store_bf16
// What rounding loses goes to a second plane, which keeps 16 bits in all.
__device__ inline void tile_store_split_bf16(float* to, const float* terms, int plane) {
  float rests[8];
#pragma unroll
  for (int i = 0; i < 8; ++i) rests[i] = terms[i] - widen(to_bf16(terms[i]));
  tile_store_bf16(to, terms);
  tile_store_bf16(to + plane, rests);
}

// --- tile_mma: tile_word
// Four matrices of 8 rows of one part. Each eight lanes point to the rows of one.
__device__ inline void tile_load_matrices(unsigned* to, const float* row) {
  const unsigned shared = __cvta_generic_to_shared(row);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(shared)
               : "memory");
}

// Adds the product of two tiles to `sums`, or with FRESH replaces them. A warp has 32 rows of half
// the columns. PRODUCTS is 3 for split terms, which leaves out that of the two rests, and 2 for
// mixed ones.
template <int ROWS, int COLUMNS, int PRODUCTS, bool FRESH, class Instruction, class Correction>
__device__ inline void tile_mma(float (&sums)[COLUMNS / 2], const float* rows, const float* columns,
                                Instruction instruction, Correction correction) {
  constexpr int PLANES = PRODUCTS > 1 ? 2 : 1;
  const int lane = threadIdx.x % 32;
  const int row = threadIdx.x / 64 * 32 + lane % 16;
  const int column = threadIdx.x / 32 % 2 * (COLUMNS / 2) + lane / 16 * 8 + lane % 8;
#pragma unroll
  for (int i = 0; FRESH && i < COLUMNS / 2; ++i) sums[i] = 0;
#pragma unroll
  for (int part = 0; part < 8; part += 2) {
    unsigned a[PLANES][2][4], b[PLANES][4];
#pragma unroll
    for (int i = 0; i < 2 * PLANES; ++i) {
      tile_load_matrices(a[i / 2][i % 2],
                         rows + tile_word(i / 2 * ROWS + i % 2 * 16 + row, part + lane / 16));
    }
#pragma unroll
    for (int pair = 0; pair < COLUMNS / 32; ++pair) {
#pragma unroll
      for (int plane = 0; plane < PLANES; ++plane) {
        tile_load_matrices(b[plane], columns + tile_word(plane * COLUMNS + pair * 16 + column,
                                                         part + lane / 8 % 2));
      }
#pragma unroll
      for (int piece = 0; piece < 4; ++piece) {
        const int down = piece / 2, across = piece % 2;
        float* const sum = sums + down * (COLUMNS / 4) + (2 * pair + across) * 4;
        if constexpr (PRODUCTS == 2) correction(sum, a[1][down], b[1] + 2 * across);
#pragma unroll
        for (int term = PRODUCTS == 3 ? 2 : 0; term >= 0; --term) {
          instruction(sum, a[term / 2][down], b[term % 2] + 2 * across);
        }
      }
    }
  }
}

// --- tile_wgmma:
// Lets the tensor cores see what this thread has written to shared memory.
__device__ inline void tile_wgmma_fence() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Its address, 1024 bytes from each eight rows to the next, and the 128-byte swizzle.
__device__ inline long long tile_descriptor(const float* tile) {
  const unsigned shared = __cvta_generic_to_shared(tile);
  return (shared & 0x3ffff) >> 4 | 1ll << 16 | 64ll << 32 | 1ll << 62;
}

// Lets the tensor cores have these registers.
template <int SUMS>
__device__ inline void tile_wgmma_begin(float (&sums)[SUMS]) {
#pragma unroll
  for (int i = 0; i < SUMS; ++i) asm volatile("" : "+f"(sums[i])::"memory");
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

// Gives the descriptors of a tile. A TURNED one has 64 terms of 64 adjacent rows in each 8 KiB.
template <int ROWS, bool TURNED = false>
struct SharedTile {
  long long first;
  __device__ explicit SharedTile(const float* tile)
      : first(tile_descriptor(tile) + (TURNED ? 511 << 16 : 0)) {}
  __device__ long long operator()(int plane, int step, int strip = 0) const {
    return first + strip * 512 + (plane * ROWS * 8 + step * (TURNED ? 128 : 2));
  }
};

// Starts to add the product of two tiles to `sums`, or with FRESH to replace them. A step takes two
// parts. Four warps have each strip of 64 rows. PRODUCTS is as for tile_mma, and the small ones
// come first.
template <int ROWS, int COLUMNS, int PRODUCTS, bool FRESH, int STEPS, int SUMS, class Rows,
          class Columns, class Instruction, class Correction>
__device__ inline void tile_wgmma(float (&sums)[SUMS], const Rows& rows, const Columns& columns,
                                  Instruction instruction, Correction correction) {
  constexpr int STRIPS = SUMS / (COLUMNS / 2), GROUPS = ROWS / 64 / STRIPS;
  const unsigned group = __shfl_sync(~0u, threadIdx.x / 128, 0) % GROUPS;
  tile_wgmma_begin(sums);
#pragma unroll
  for (int term = PRODUCTS - 1; term >= 0; --term) {
    // Only instructions of one shape keep their order without it.
    if (PRODUCTS == 2 && term == 0) asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int i = 0; i < STEPS * STRIPS; ++i) {
      const int step = i / STRIPS, strip = i % STRIPS;
      const bool keep = !FRESH || term < PRODUCTS - 1 || step > 0;
      float* const sum = sums + strip * (COLUMNS / 2);
      if (PRODUCTS == 2 && term == 1) {
        correction(sum, rows(1, step, strip * GROUPS + group), columns(1, step), keep);
      } else {
        instruction(sum, rows(term / 2, step, strip * GROUPS + group), columns(term % 2, step),
                    keep);
      }
    }
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// The last PENDING products stay in flight.
template <int PENDING, int SUMS>
__device__ inline void tile_wgmma_wait(float (&sums)[SUMS]) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
#pragma unroll
  for (int i = 0; i < SUMS; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

// --- tile_statistics:
// No arithmetic gives this NaN, so it marks a result that does not exist.
__device__ inline float tile_absent() { return __uint_as_float(~0u); }

// The count of a line's results, and the sum of their distances from `pivot`, or of their squares.
template <int LENGTH, int LANES, bool SQUARES>
__device__ inline float2 tile_moment(const float* line, float pivot) {
  float counts[2] = {}, sums[2] = {};
#pragma unroll 4
  for (int i = threadIdx.x % LANES; i < LENGTH / 4; i += LANES) {
    const float4 four = ((const float4*)line)[i];
    const float values[] = {four.x, four.y, four.z, four.w};
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      const float distance = values[e] - pivot;
      if (__float_as_uint(values[e]) == ~0u) continue;
      counts[e % 2] += 1;
      sums[e % 2] += SQUARES ? distance * distance : distance;
    }
  }
  float2 total = {counts[0] + counts[1], sums[0] + sums[1]};
#pragma unroll
  for (int other = 1; other < LANES; other *= 2) {
    total.x += __shfl_xor_sync(~0u, total.x, other);
    total.y += __shfl_xor_sync(~0u, total.y, other);
  }
  return total;
}

// LANES adjacent threads give the count, the mean and the squared deviations of a line of results.
template <int LENGTH, int LANES, bool SPREAD>
__device__ inline float4 tile_statistics(const float* line) {
  const float2 sum = tile_moment<LENGTH, LANES, false>(line, 0);
  const float mean = sum.x > 0 ? sum.y / sum.x : 0;
  return {sum.x, mean, SPREAD ? tile_moment<LENGTH, LANES, true>(line, mean).y : 0, 0};
}
