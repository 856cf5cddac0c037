#include "workers/oracle/tolerance.h"

#include <algorithm>
#include <cmath>

namespace landrace {
namespace {

constexpr double kWideningFactor = 4;
constexpr double kWidestBound = 0.25;
constexpr int64_t kElementsPerExemption = 32;

Bounds ClassBounds(DType dtype, bool after_tf32) {
  if (!IsFloat(dtype)) return {};
  if (dtype == DType::kBF16) return {1e-2, 5e-2};
  if (dtype == DType::kF16 || after_tf32) return {1.5e-3, 1e-2};
  return dtype == DType::kF32 ? Bounds{1e-5, 1e-4} : Bounds{1e-12, 1e-11};
}

// A task's own bound is widened only on inputs that are ill-conditioned for its class too.
void WidenBound(double plain_error, double class_bound, double& bound, bool& holds) {
  const double wanted = kWideningFactor * plain_error;
  if (wanted <= class_bound || wanted <= bound) return;
  holds &= wanted <= kWidestBound;
  bound = wanted;
}

}  // namespace

Allowance::Allowance(DType dtype, bool after_tf32, const Tolerance& replaced, int64_t elements)
    : class_(ClassBounds(dtype, after_tf32)), bounds_(class_), elements_(elements) {
  if (!IsFloat(dtype)) return;
  bounds_ = {replaced.l2.value_or(class_.l2), replaced.element.value_or(class_.element)};
}

void Allowance::Widen(const Errors& plain) {
  WidenBound(plain.l2(), class_.l2, bounds_.l2, l2_holds_);
  WidenBound(plain.worst, class_.element, bounds_.element, element_holds_);
  if (std::isinf(plain.worst) || plain.exempt * kElementsPerExemption > elements_) {
    l2_holds_ = element_holds_ = false;
  }
}

bool Allowance::Accepts(const Errors& errors) const {
  return l2_holds_ && element_holds_ && !Rejects(errors);
}

bool Allowance::Rejects(const Errors& errors) const {
  // Written so that NaN rejects.
  return (l2_holds_ && !(errors.l2() <= bounds_.l2)) ||
         (element_holds_ && !(errors.worst <= bounds_.element));
}

}  // namespace landrace
