// --- attend_softmax: fast_exp
// Four adjacent threads share two rows. Of each eight columns a thread has two: in its arrays,
// first those of the one row and then those of the other.
struct OnlineSoftmax {
  __device__ static float Never() { return __uint_as_float(0xff800000u); }

  float peaks[2] = {Never(), Never()};
  float totals[2] = {0, 0};  // Of this thread's weights alone.

  // Turns scores into weights below the highest score so far, and moves the sums to that scale.
  template <int SCORES, int SUMS>
  __device__ void Weigh(float (&scores)[SCORES], float (&sums)[SUMS]) {
    float bases[2], scales[2];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float peak = peaks[row];
#pragma unroll
      for (int i = 2 * row; i < SCORES; i += 4) peak = fmaxf(peak, fmaxf(scores[i], scores[i + 1]));
      peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 1));
      peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 2));
      bases[row] = peak == Never() ? 0 : peak;
      scales[row] = fast_exp(peaks[row] - bases[row]);
      peaks[row] = peak;
      totals[row] *= scales[row];
    }
    float fresh[2] = {0, 0};
#pragma unroll
    for (int i = 0; i < SCORES; ++i) {
      scores[i] = fast_exp(scores[i] - bases[i % 4 / 2]);
      fresh[i % 4 / 2] += scores[i];
    }
    totals[0] += fresh[0], totals[1] += fresh[1];
#pragma unroll
    for (int i = 0; i < SUMS; ++i) sums[i] *= scales[i % 4 / 2];
  }

  // A row with no score above -inf becomes NaN, or with ZERO stays 0.
  template <bool ZERO, int SUMS>
  __device__ void Normalise(float (&sums)[SUMS]) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      totals[row] += __shfl_xor_sync(~0u, totals[row], 1);
      totals[row] += __shfl_xor_sync(~0u, totals[row], 2);
      totals[row] = ZERO && totals[row] == 0 ? 0 : 1 / totals[row];
    }
#pragma unroll
    for (int i = 0; i < SUMS; ++i) sums[i] *= totals[i % 4 / 2];
  }
};

// --- attend_weights: tile_store_tf32
// Rounds the weights to the rows of the second product, which take 16 registers for a turn.
template <class T, int TURNS, int PLANES, int SCORES>
__device__ inline void attend_weights(unsigned (&words)[TURNS][PLANES][16],
                                      float (&weights)[SCORES]) {
#pragma unroll
  for (int plane = 0; plane < PLANES; ++plane) {
#pragma unroll
    for (int i = 0; i < 16 * TURNS; ++i) {
      unsigned& word = words[i / 16][plane][i % 16];
      if constexpr (sizeof(T) == 2) {
        word = pack_word((const T*)nullptr, weights, i);
        weights[2 * i] -= unpack((const T*)nullptr, &word, 0);
        weights[2 * i + 1] -= unpack((const T*)nullptr, &word, 1);
      } else {
        float& weight = weights[i / 4 * 4 + i % 2 * 2 + i % 4 / 2];
        word = __float_as_uint(to_tf32(weight));
        weight -= __uint_as_float(word & 0xffffe000u);
      }
    }
  }
}

// --- attend_mma: tile_mma
// Adds the product of a warp's 16 rows, for one turn, with a tile's columns.
template <int COLUMNS, int PLANES, class Instruction>
__device__ inline void attend_turn(float* sums, const unsigned (&rows)[PLANES][16],
                                   const float* columns, Instruction instruction) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int step = 0; step < 4; ++step) {
#pragma unroll
    for (int pair = 0; pair < COLUMNS / 16; ++pair) {
      unsigned b[PLANES][4];
#pragma unroll
      for (int plane = 0; plane < PLANES; ++plane) {
        const int column = plane * COLUMNS + pair * 16 + lane / 16 * 8 + lane % 8;
        tile_load_matrices(b[plane], columns + tile_word(column, 2 * step + lane / 8 % 2));
      }
#pragma unroll
      for (int term = 2 * PLANES - 2; term >= 0; --term) {
        instruction(sums + 8 * pair, rows[term / 2] + 4 * step, b[term % 2]);
        instruction(sums + 8 * pair + 4, rows[term / 2] + 4 * step, b[term % 2] + 2);
      }
    }
  }
}

template <int ROWS, int KEYS, int PLANES, int TURNS, class Instruction>
__device__ inline void attend_dots(float (&dots)[KEYS / 2], const float* queries, const float* keys,
                                   Instruction instruction) {
  const int lane = threadIdx.x % 32, row = threadIdx.x / 32 * 16 + lane % 16;
#pragma unroll
  for (int i = 0; i < KEYS / 2; ++i) dots[i] = 0;
#pragma unroll
  for (int turn = 0; turn < TURNS; ++turn) {
    unsigned rows[PLANES][16];
#pragma unroll
    for (int i = 0; i < 4 * PLANES; ++i) {
      const int line = (turn * PLANES + i / 4) * ROWS + row;
      tile_load_matrices(rows[i / 4] + i % 4 * 4, queries + tile_word(line, i % 4 * 2 + lane / 16));
    }
    attend_turn<KEYS>(dots, rows, keys + turn * PLANES * KEYS * 32, instruction);
  }
}

template <int COLUMNS, bool FRESH, int TURNS, int PLANES, class Instruction>
__device__ inline void attend_values(float (&sums)[COLUMNS / 2],
                                     const unsigned (&weights)[TURNS][PLANES][16],
                                     const float* values, Instruction instruction) {
#pragma unroll
  for (int i = 0; FRESH && i < COLUMNS / 2; ++i) sums[i] = 0;
#pragma unroll
  for (int turn = 0; turn < TURNS; ++turn)
    attend_turn<COLUMNS>(sums, weights[turn], values + turn * PLANES * COLUMNS * 32, instruction);
}

// --- attend_wgmma: tile_wgmma
// These start their products. With two planes, the small ones come first.
template <int ROWS, int KEYS, int PLANES, int TURNS, class Instruction>
__device__ inline void attend_start_dots(float (&dots)[KEYS / 2], const float* queries,
                                         const float* keys, Instruction instruction) {
  const int group = __shfl_sync(~0u, threadIdx.x / 128, 0);
  const long long a = tile_descriptor(queries + group * 64 * 32), b = tile_descriptor(keys);
  tile_wgmma_begin(dots);
#pragma unroll
  for (int term = 2 * PLANES - 2; term >= 0; --term) {
#pragma unroll
    for (int step = 0; step < 4 * TURNS; ++step) {
      const int plane = step / 4 * PLANES, part = step % 4 * 2;
      instruction(dots, a + ((plane + term / 2) * ROWS * 8 + part),
                  b + ((plane + term % 2) * KEYS * 8 + part), term < 2 * PLANES - 2 || step > 0);
    }
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int COLUMNS, bool FRESH, int TURNS, int PLANES, class Instruction>
__device__ inline void attend_start_values(float (&sums)[COLUMNS / 2],
                                           unsigned (&weights)[TURNS][PLANES][16],
                                           const float* values, Instruction instruction) {
  const long long b = tile_descriptor(values);
  // The weights must be in their registers before the first product starts.
#pragma unroll
  for (int i = 0; i < TURNS * PLANES * 16; ++i)
    asm volatile("" : "+r"(weights[i / 16 / PLANES][i / 16 % PLANES][i % 16])::"memory");
  tile_wgmma_begin(sums);
#pragma unroll
  for (int term = 2 * PLANES - 2; term >= 0; --term) {
#pragma unroll
    for (int step = 0; step < 4 * TURNS; ++step) {
      instruction(sums, weights[step / 4][term / 2] + step % 4 * 4,
                  b + ((step / 4 * PLANES + term % 2) * COLUMNS * 8 + step % 4 * 2),
                  !FRESH || term < 2 * PLANES - 2 || step > 0);
    }
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
