// How far an output may lie from the oracle's. Pure.
#pragma once

#include <cstdint>

#include "task/task.h"

namespace landrace {

// One output against the oracle. dialect.cl has the same fields.
struct Errors {
  double error_norm = 0;     // Infinite if the kinds differ anywhere.
  double expected_norm = 0;  // Over the elements that are finite.
  double worst = 0;          // The largest element error; infinite where the kinds differ.
  double coarse = 0;         // The same, with the tensor's RMS in place of a row's that is smaller.
  int64_t worst_at = 0;
  int64_t wrong = 0;  // Elements beyond the bound that the comparison was given.
  int64_t first_wrong = 0;
  int64_t finite = 0;  // Expected values that are.
  int64_t exempt = 0;  // Elements left out, as they lie on the edge of a step.
  int64_t last_wrong = 0;
  int64_t poisoned = 0;  // Wrong elements that still hold the poison.
  // The sum of expected * (actual - expected as its type rounds it).
  double drift = 0;
  double fingerprint = 0;  // A sum of the expected values, with fixed weights from -0.5 to 0.5.

  // Of the error, regressed on the expected value.
  double slope() const { return drift == 0 ? 0 : drift / expected_norm / expected_norm; }
  double l2() const { return error_norm == 0 ? 0 : error_norm / expected_norm; }
};

struct Bounds {
  double l2 = 0;
  double element = 0;
};

// Whether a plain evaluation misses even the widest bounds, and an output is not much further off.
bool IsAsFarOff(const Errors& plain, const Errors& own);

// The bounds on one output, as plain evaluations of the same inputs widen them.
class Allowance {
 public:
  // `dtype` is that of the values judged, which for an arg-reduction is its operand's.
  Allowance(DType dtype, bool after_tf32, const Tolerance& replaced, int64_t elements);

  void Widen(const Errors& plain);

  // Whether the element bound is on the coarse error. A row that a clamp has all but emptied gives
  // no scale for the rounding that came before the clamp.
  bool coarse() const { return !rows_hold_; }
  Bounds bounds() const { return {bounds_.l2, coarse() ? coarse_bound_ : bounds_.element}; }
  // Neither holds where the inputs are too ill-conditioned to give a verdict.
  bool Accepts(const Errors& errors) const;
  bool Rejects(const Errors& errors) const;
  // No further widening can lead to a verdict on these errors, or show the output to be noise.
  bool IsHopeless(const Errors& errors) const;
  // The expected values are zero but for the oracle's rounding, as a mean is after a normalisation.
  bool expects_noise() const { return expects_noise_; }
  // The errors are not far above the plain evaluations' own.
  bool IsNoise(const Errors& errors) const {
    return errors.error_norm <= noise_factor_ * plain_norm_;
  }

 private:
  Bounds class_;
  Bounds bounds_;
  double coarse_bound_ = 0;
  int64_t elements_;
  bool l2_holds_ = true;
  bool rows_hold_ = true;
  bool coarse_holds_ = true;
  bool expects_noise_ = false;
  double noise_factor_;
  double plain_norm_ = 0;
};

}  // namespace landrace
