// What every task's oracle is built from. The printed part follows it.

// One launch's work. As in workers/oracle/oracle_source.h.
typedef struct {
  i64 number;
  i64 lanes, run, parts;
  double tensor_rms, bound;
  i64 counts_coarse, exempting, marking;
  i64 position, poison, has_marks;
  double mask_size, scale;
} Step;

FUNCTION i64 floor_divide(int dtype, i64 a, i64 b) {
  if (b == 0) return 0;
  if (b == -1) return wrap(dtype, -(u64)a);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

FUNCTION i64 floor_remainder(i64 a, i64 b) {
  if (b == 0 || b == -1) return 0;
  return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}

FUNCTION i64 to_integer(int dtype, double value) {
  const i64 most = dtype == I32 ? (i64)0x7fffffff : (i64)0x7fffffffffffffffL;
  if (isnan(value)) return 0;
  return value >= (double)most ? most : value <= (double)(-most - 1) ? -most - 1 : (i64)value;
}

// Moves the operand of a step function by more than honest rounding does. One that is a single
// operation's result, and that its type holds exactly, is the same in every kernel.
FUNCTION double pushed(Arithmetic how, int dtype, bool single, double value) {
  if (single && value == round_to(dtype, value)) return value;
  return value * (1 + how.push * (dtype == F32 ? 0x1p-18 : 0x1p-44));
}

// Thread `job` folds `run` terms of result or tile i0, which lie `lanes` apart.
#define SHARE_OF_JOB(results, length)                                               \
  const i64 lane = job % step.lanes, i0 = job / step.lanes % results;               \
  const i64 block = job / step.lanes / results, span = step.lanes * step.run;       \
  const i64 end = lesser(length, (block + 1) * span);

#define REDUCE(how, combiner, dtype, results, length, store, offset, term)          \
  FOR_EACH(job, results * step.parts) {                                             \
    SHARE_OF_JOB(results, length)                                                   \
    Partial whole = partial(0, -1);                                                 \
    for (i64 i1 = block * span + lane; i1 < end; i1 += step.lanes) {                \
      whole = join(how, combiner, dtype, whole, partial(term, i1));                 \
    }                                                                               \
    if (step.parts > 1) {                                                           \
      partials[(block * step.lanes + lane) * results + i0] = whole;                 \
    } else {                                                                        \
      store[offset + i0] = finish(combiner, dtype, whole, length);                  \
    }                                                                               \
  }

// Leaves one of a tile's sums where REDUCE would.
#define KEEP_SUM(results, store, offset, cell, sum)                                      \
  if (step.parts > 1) {                                                                  \
    partials[(block * step.lanes + lane) * results + (cell)] = partial(as_ulong(sum), 0); \
  } else {                                                                               \
    store[offset + (cell)] = as_ulong(sum);                                              \
  }

// A value of `mask_size` or more is a mask such as -1e9. It is judged on its own size, and stays
// out of the scales, where it would hide any error in its neighbours.
FUNCTION u64 rms_term(Step step, int dtype, double value) {
  const bool counts = fabs(value) < fmin(overflow_limit(dtype), step.mask_size);
  return as_ulong(counts ? norm_term(dtype, value) : 0.0);
}

// One element's part in the comparison.
typedef struct {
  double error, coarse, error_term, expected_term, drift, expected;
  bool finite;
} Finding;

FUNCTION Finding compare_reals(Step step, int dtype, double expected, double actual,
                               double row_rms) {
  const double limit = overflow_limit(dtype), size = fabs(expected);
  // This close to overflow, honest rounding may fall on either side.
  const bool on_edge = dtype != F64 && fabs(size - limit) < 1e-4 * limit;
  Finding found = {0, 0, 0, 0, 0, 0, size < limit};
  const bool in_norms = found.finite && size < step.mask_size;
  if (in_norms) {
    found.expected_term = norm_term(dtype, expected);
    found.expected = expected;
  }
  if (isfinite(actual) && (found.finite || on_edge)) {
    const double negligible = dtype == F64 ? 0x1p-1022 : dtype == F16 ? 0x1p-24 : 0x1p-126;
    const double difference = fabs(actual - expected);
    if (difference > negligible) {
      found.error = found.coarse = difference / fmin(size + row_rms, 0x1.fp1023);
      if (step.tensor_rms > row_rms) {
        found.coarse = difference / fmin(size + step.tensor_rms, 0x1.fp1023);
      }
      if (size < step.mask_size) found.error_term = norm_term(dtype, difference);
      if (in_norms) found.drift = (actual - round_to(dtype, expected)) * expected;
    }
  } else if (isnan(expected) ? !isnan(actual)
                             : (found.finite && !on_edge) ||
                                   actual != copysign(REAL_INFINITY, expected)) {
    found.error = found.coarse = found.error_term = REAL_INFINITY;
  }
  return found;
}

FUNCTION Finding compare_integers(i64 expected, i64 actual) {
  const double error = expected == actual ? 0.0 : REAL_INFINITY;
  Finding found = {error, error, 0, expected != 0 ? 1.0 : 0.0, 0, (double)expected, true};
  return found;
}

// The error of an arg-reduction that chose another position than the first extreme's.
FUNCTION double choice_error(double extreme, double chosen) {
  if (extreme == chosen || !isfinite(extreme) || !isfinite(chosen)) return REAL_INFINITY;
  return fabs(extreme - chosen) / (fabs(extreme) + fabs(chosen));
}

FUNCTION void tally(Errors* sum, Step step, int dtype, GLOBAL const u8* output, GLOBAL u8* marks,
                    i64 i, Finding found) {
  int mark = step.has_marks ? marks[i] : 0;
  if (mark & UNWRITTEN) {
    found.error = found.coarse = is_filled(dtype, output, i, step.poison) ? 0.0 : REAL_INFINITY;
    found.error_term = found.drift = 0;
  }
  sum->finite += found.finite;
  sum->expected_norm = norm_sum(dtype, sum->expected_norm, found.expected_term);
  const double weight = unit((u64)(i + 1) * (u64)(i + 1) * 0x9e3779b97f4a7c15UL) - 0.5;
  sum->fingerprint += found.expected * weight;
  if (step.marking && found.error > 1.0 / 16) marks[i] = mark |= ON_A_STEP;
  if (step.exempting && (mark & ON_A_STEP)) {
    ++sum->exempt;
    return;
  }
  sum->error_norm = norm_sum(dtype, sum->error_norm, found.error_term);
  sum->drift += found.drift;
  if (found.error > sum->worst) {
    sum->worst = found.error;
    sum->worst_at = i;
  }
  sum->coarse = fmax(sum->coarse, found.coarse);
  if (!((step.counts_coarse ? found.coarse : found.error) <= step.bound)) {
    ++sum->wrong;
    sum->first_wrong = lesser(sum->first_wrong, i);
    sum->last_wrong = i;
    sum->poisoned += step.poison >= 0 && is_filled(dtype, output, i, step.poison);
  }
}
