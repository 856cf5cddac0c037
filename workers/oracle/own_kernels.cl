// The evaluator's kernels that are the same for every task.

// As in workers/oracle/families.h.
enum { NORMAL, UNIFORM, OUTLIERS, TAIL, SPIKE, PEAK, COARSE, NEEDLE, ZERO_LINES, NANS, INFINITIES };
typedef struct {
  i64 dtype, pattern;
  u64 key;
  double scale, shift, low, high;
  i64 least, most;
  double special_real;
  i64 special_integer;
  double special_share;
  i64 row, inner, phase;
} Filling;

// An element's k-th random number depends on the key and its position alone.
FUNCTION u64 draw(Filling r, i64 i, int k) {
  return scramble(r.key + (u64)(4 * i + k) * 0x9e3779b97f4a7c15UL);
}

FUNCTION bool is_special(Filling r, i64 i) {
  return r.special_share > 0 && unit(draw(r, i, 3)) < r.special_share;
}

FUNCTION i64 line_of(Filling r, i64 i) { return i / (r.row * r.inner) * r.inner + i % r.inner; }

// Lines take turns to have their needle last, first, and twice anywhere.
FUNCTION bool is_needle(Filling r, i64 i) {
  const i64 line = line_of(r, i), turn = (line + r.phase) % 4;
  const i64 place = turn == 0 ? r.row - 1 : turn == 1 ? 0 : (i64)(draw(r, line, 2) % (u64)r.row);
  return i / r.inner % r.row == place;
}

FUNCTION i64 make_integer(Filling r, i64 i) {
  if (is_special(r, i)) return r.special_integer;
  if (r.pattern == SPIKE && i % r.row == r.row - 1) return r.most;
  const u64 bits = draw(r, i, 0);
  if (r.pattern == NEEDLE) {
    // The rest lie in the far half of the range.
    const u64 depth = bits % (((u64)r.most - (u64)r.least) / 2 + 1);
    if (is_needle(r, i)) return r.shift > 0 ? r.most : r.least;
    return (i64)(r.shift > 0 ? (u64)r.least + depth : (u64)r.most - depth);
  }
  if (r.dtype == BOOL) return unit(bits) < r.scale ? r.most : r.least;
  if (r.pattern == OUTLIERS && draw(r, i, 1) % 8 == 0) return bits % 2 == 0 ? r.least : r.most;
  const u64 count = (u64)r.most - (u64)r.least + 1;
  return (i64)((u64)r.least + (count == 0 ? bits : bits % count));
}

// Nearly normal: the sum of four uniform numbers. `fine` fills in the low bits.
FUNCTION double bell(u64 bits, double fine) {
  const u32 a = (u32)bits, b = (u32)(bits >> 32);
  const int sum = (int)((a & 0xffff) + (a >> 16) + (b & 0xffff) + (b >> 16));
  return ((sum - 131070) + (fine - 0.5)) * (1.7320508075688772 / 65536);
}

FUNCTION double into_range(Filling r, double value, double u) {
  if (value >= r.low && value <= r.high) return value;
  const double folded = value < r.low ? r.low + fabs(value) : r.high - fabs(value);
  if (folded >= r.low && folded <= r.high) return folded;
  return fmin(fmax(r.low * (1 - u) + r.high * u, r.low), r.high);
}

FUNCTION double make_real(Filling r, Filling labels, i64 i, i64 n) {
  if (is_special(r, i)) return r.special_real;
  const double u = unit(draw(r, i, 1));
  const bool bounded = isfinite(r.low) && isfinite(r.high);
  double value = bell(draw(r, i, 0), u);
  if (r.pattern == NORMAL) {
    value = value * r.scale + r.shift;
  } else if (r.pattern == UNIFORM) {
    value = bounded ? r.low * (1 - u) + r.high * u : u;
  } else if (r.pattern == OUTLIERS) {
    if (draw(r, i, 2) % 128 == 0) value = !bounded ? value * r.scale : u < 0.5 ? r.low : r.high;
  } else if (r.pattern == TAIL) {
    value = r.shift - fabs(value) * r.scale;
  } else if (r.pattern == SPIKE) {
    if (i % r.row == r.row - 1) value += i == n - 1 ? 2 * r.shift : r.shift;
  } else if (r.pattern == PEAK) {
    const i64 label = make_integer(labels, line_of(r, i));
    if (label == i / r.inner % r.row) value += r.shift;
  } else if (r.pattern == NEEDLE) {
    value = (is_needle(r, i) ? 4 + fabs(value) : -0.5 - fabs(value)) * r.shift;
  } else if (r.pattern == ZERO_LINES) {
    if (line_of(r, i) % 4 == 1) value = 0;
  } else if (r.pattern == NANS || r.pattern == INFINITIES) {
    if (i < n - 1 && draw(r, i, 2) % 8 != 0) return value;
    return r.pattern == NANS ? as_double((u64)0xfff << 51) : copysign(REAL_INFINITY, value);
  } else {
    value = rint(fmin(fmax(value * 2, -3.0), 3.0)) / 2 + 0.0;
    value *= r.scale + r.shift * fabs(value);
  }
  return into_range(r, value, u);
}

FUNCTION void store_integer(int dtype, GLOBAL u8* p, i64 i, i64 value) {
  if (dtype == I64) ((GLOBAL i64*)p)[i] = value;
  if (dtype == I32) ((GLOBAL int*)p)[i] = (int)value;
  if (dtype == BOOL) p[i] = (u8)value;
}

FUNCTION void store_real(int dtype, GLOBAL u8* p, i64 i, double exact) {
  const double value = round_to(dtype, exact);
  if (dtype == F64) ((GLOBAL double*)p)[i] = value;
  if (dtype == F32) ((GLOBAL float*)p)[i] = (float)value;
  if (dtype == F16) vstore_half((float)value, i, (GLOBAL HALF*)p);
  if (dtype == BF16) ((GLOBAL u16*)p)[i] = (u16)(as_uint((float)value) >> 16);
}

KERNEL generate(GLOBAL u8* p, i64 n, Filling r, Filling labels) {
  FOR_EACH(i, n) {
    if (r.dtype >= I32) {
      store_integer((int)r.dtype, p, i, make_integer(r, i));
    } else {
      store_real((int)r.dtype, p, i, make_real(r, labels, i, n));
    }
  }
}

// As in workers/oracle/inputs.h.
typedef struct {
  u64 key;
  double factor, spread, nudge;
  i64 stride;
} Alteration;

// Of the filling, only the type, the range and the special value count.
KERNEL alter(GLOBAL u8* p, i64 n, Filling r, Alteration how) {
  FOR_EACH(i, n) {
    if (how.stride > 1 && i % how.stride != how.stride / 2) continue;
    const double value = load_real((int)r.dtype, p, i);
    if (!isfinite(value) || value == r.special_real) continue;
    const double u = unit(scramble(how.key + (u64)i * 0x9e3779b97f4a7c15UL));
    double factor = how.factor + how.spread * u;
    // A whole number may be a label or a count, and equal values are as a rule meant to be equal.
    if (r.dtype > F32 || value != rint(value)) {
      factor += scramble(how.key + as_ulong(value)) >> 63 ? how.nudge : -how.nudge;
    }
    store_real((int)r.dtype, p, i, fmin(fmax(value * factor, r.low), r.high));
  }
}

// Takes one output of two runs, which began with bytes of 0xff and of 0. What neither wrote is
// marked, and made 0 in the first. Counts those elements, and the first's NaNs.
KERNEL find_unwritten(GLOBAL u8* first, GLOBAL const u8* second, GLOBAL u8* marks, i64 n, int dtype,
                      GLOBAL u32* counts) {
  u32 unwritten = 0, nans = 0;
  FOR_EACH(i, n) {
    if (is_filled(dtype, first, i, 0xff) && is_filled(dtype, second, i, 0)) {
      marks[i] = UNWRITTEN;
      store_integer(dtype, first, i, 0);
      if (dtype < I32) store_real(dtype, first, i, 0);
      ++unwritten;
    } else if (dtype < I32) {
      nans += isnan(load_real(dtype, first, i)) ? 1 : 0;
    }
  }
  if (unwritten != 0) atomic_add(counts, unwritten);
  if (nans != 0) atomic_add(counts + 1, nans);
}

KERNEL checksum(GLOBAL const u64* words, i64 n, GLOBAL u32* sums, i64 slots) {
  u64 sum = 0;
  FOR_EACH(i, n) sum += scramble(words[i] + (u64)i * 0x9e3779b97f4a7c15UL);
  if (sum != 0) atomic_add(sums + THREAD % slots, (u32)(sum >> 32));
}

// Joins each `run` neighbouring parts of every result. The last round gives the results.
KERNEL join_partials(GLOBAL Partial* partials, i64 from, i64 to, GLOBAL u64* store, i64 offset,
                     i64 results, i64 parts, i64 run, i64 length, int combiner, int dtype,
                     Arithmetic how, int backwards) {
  const i64 groups = divide_up(parts, run);
  FOR_EACH(job, results * groups) {
    const i64 result = job % results, first = job / results * run;
    Partial whole = partial(0, -1);
    ROLLED for (i64 turn = first; turn < lesser(parts, first + run); ++turn) {
      const i64 part = backwards ? parts - 1 - turn : turn;
      whole = join(how, combiner, dtype, whole, partials[from + part * results + result]);
    }
    if (groups > 1) {
      partials[to + job] = whole;
    } else {
      store[offset + result] = finish(combiner, dtype, whole, length);
    }
  }
}

// A scan in place, over [outer, length, inner]. One level of it concerns every `stride`-th cell of
// a line, in groups of `run`. Going up, each group is scanned alone. Going down, each group's last
// cell is final, and the others take in the last cell of the group before.
KERNEL scan_level(GLOBAL u64* store, i64 offset, i64 outer, i64 length, i64 inner, i64 stride,
                  i64 run, int down, int combiner, int dtype, Arithmetic how) {
  const i64 count = length / stride, groups = divide_up(count, run), step = stride * inner;
  FOR_EACH(job, outer * groups * inner) {
    const i64 first = job / inner % groups * run;
    GLOBAL u64* cells =
        store + offset + (job / inner / groups * length + stride - 1) * inner + job % inner;
    if (down && first == 0) continue;
    u64 carry = cells[(first - down) * step];
    ROLLED for (i64 k = first + 1 - down; k < lesser(count, first + run - down); ++k) {
      const u64 value = combine(how, combiner, dtype, carry, cells[k * step]);
      cells[k * step] = value;
      if (!down) carry = value;
    }
  }
}

// Leaves the sum of every `kept`-th entry in each of the first `kept`.
KERNEL gather_errors(GLOBAL Errors* errors, i64 count, i64 kept, int dtype) {
  FOR_EACH(slot, kept) {
    Errors sum = errors[slot];
    ROLLED for (i64 k = slot + kept; k < count; k += kept) {
      const Errors more = errors[k];
      sum.error_norm = norm_sum(dtype, sum.error_norm, more.error_norm);
      sum.expected_norm = norm_sum(dtype, sum.expected_norm, more.expected_norm);
      if (more.worst > sum.worst) sum.worst_at = more.worst_at;
      sum.worst = fmax(sum.worst, more.worst);
      sum.coarse = fmax(sum.coarse, more.coarse);
      sum.wrong += more.wrong;
      sum.first_wrong = lesser(sum.first_wrong, more.first_wrong);
      sum.finite += more.finite;
      sum.exempt += more.exempt;
      sum.last_wrong = -lesser(-sum.last_wrong, -more.last_wrong);
      sum.poisoned += more.poisoned;
      sum.drift += more.drift;
      sum.fingerprint += more.fingerprint;
    }
    errors[slot] = sum;
  }
}

KERNEL sweep(GLOBAL Bytes16* p, i64 n, u32 word) {
  Bytes16 value;
  value.x = value.y = value.z = value.w = word;
  FOR_EACH(i, n) p[i] = value;
}
