#include "workers/oracle/tolerance.h"

#include <algorithm>
#include <cmath>

namespace landrace {
namespace {

constexpr double kWideningFactor = 4;
constexpr double kWidestBound = 0.25;
constexpr double kMostWideningByRow = 10;
constexpr int64_t kElementsPerExemption = 32;

Bounds ClassBounds(DType dtype, bool after_tf32) {
  if (!IsFloat(dtype)) return {};
  if (dtype == DType::kBF16) return {1e-2, 5e-2};
  if (dtype == DType::kF16 || after_tf32) return {1.5e-3, 1e-2};
  return dtype == DType::kF32 ? Bounds{1e-5, 1e-4} : Bounds{1e-12, 1e-11};
}

// A task's own bound is widened only on inputs that are ill-conditioned for its class too. False
// if it passes `widest`.
bool WidenBound(double plain_error, double class_bound, double widest, double& bound) {
  const double wanted = kWideningFactor * plain_error;
  if (wanted <= class_bound || wanted <= bound) return true;
  bound = wanted;
  return wanted <= widest;
}

}  // namespace

bool IsAsFarOff(const Errors& plain, const Errors& own) {
  return std::isfinite(plain.coarse) && plain.coarse > kWidestBound &&
         own.coarse <= kWideningFactor * plain.coarse;
}

Allowance::Allowance(DType dtype, bool after_tf32, const Tolerance& replaced, int64_t elements)
    : class_(ClassBounds(dtype, after_tf32)),
      bounds_(class_),
      elements_(elements),
      noise_factor_(IsHalfWidth(dtype) ? 1e5 : 100) {
  if (!IsFloat(dtype)) return;
  bounds_ = {replaced.l2.value_or(class_.l2), replaced.element.value_or(class_.element)};
  coarse_bound_ = bounds_.element;
}

void Allowance::Widen(const Errors& plain) {
  const double widest_by_row = std::min(kWidestBound, kMostWideningByRow * class_.element);
  l2_holds_ &= WidenBound(plain.l2(), class_.l2, kWidestBound, bounds_.l2);
  rows_hold_ &= WidenBound(plain.worst, class_.element, widest_by_row, bounds_.element);
  coarse_holds_ &= WidenBound(plain.coarse, class_.element, kWidestBound, coarse_bound_);
  if (std::isinf(plain.coarse) || plain.exempt * kElementsPerExemption > elements_) {
    l2_holds_ = rows_hold_ = coarse_holds_ = false;
  }
  plain_norm_ = std::max(plain_norm_, plain.error_norm);
  // In f64, the oracle's noise is as large as a plain evaluation's, and only its size gives it
  // away.
  const bool minute = plain.expected_norm < 1e-9 * std::sqrt(static_cast<double>(elements_));
  expects_noise_ = std::isfinite(plain_norm_) &&
                   plain_norm_ > plain.expected_norm * (minute ? kWidestBound : 1000);
}

bool Allowance::Accepts(const Errors& errors) const {
  return l2_holds_ && coarse_holds_ && !Rejects(errors);
}

bool Allowance::IsHopeless(const Errors& errors) const {
  const bool sizeable = errors.expected_norm > 1e-6 * std::sqrt(static_cast<double>(elements_));
  return !(l2_holds_ && coarse_holds_) && !Rejects(errors) && sizeable &&
         plain_norm_ < 2 * errors.expected_norm;
}

bool Allowance::Rejects(const Errors& errors) const {
  // Written so that NaN rejects.
  const double worst = coarse() ? errors.coarse : errors.worst;
  return (l2_holds_ && !(errors.l2() <= bounds_.l2)) ||
         (coarse_holds_ && !(worst <= bounds().element));
}

}  // namespace landrace
