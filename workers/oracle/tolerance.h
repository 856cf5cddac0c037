// How far an output may lie from the oracle's. Pure.
#pragma once

#include <cstdint>

#include "task/task.h"

namespace landrace {

// One output against the oracle. dialect.cl has the same fields.
struct Errors {
  double error_norm = 0;  // Both over the elements that are finite.
  double expected_norm = 0;
  double worst = 0;   // The largest element error; infinite where the kinds differ.
  double coarse = 0;  // The same, with the tensor's RMS in place of a row's that is smaller.
  int64_t worst_at = 0;
  int64_t wrong = 0;  // Elements beyond the bound that the comparison was given.
  int64_t first_wrong = 0;
  int64_t finite = 0;  // Expected values that are.
  int64_t exempt = 0;  // Elements left out, as they lie on the edge of a step.

  double l2() const { return error_norm == 0 ? 0 : error_norm / expected_norm; }
};

struct Bounds {
  double l2 = 0;
  double element = 0;
};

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

 private:
  Bounds class_;
  Bounds bounds_;
  double coarse_bound_ = 0;
  int64_t elements_;
  bool l2_holds_ = true;
  bool rows_hold_ = true;
  bool coarse_holds_ = true;
};

}  // namespace landrace
