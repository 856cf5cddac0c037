#include "task/index.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "task/mistake.h"

namespace landrace {
namespace {

using AtomKind = Index::Term::Kind;

__extension__ using WideIndex = __int128;

// Leaves room to negate the value, or to add a size to it.
bool FitsAnIndex(WideIndex value) {
  constexpr int64_t kLargest = int64_t{3} << 61;
  return -kLargest <= value && value <= kLargest;
}

int64_t Narrow(WideIndex value) {
  if (!FitsAnIndex(value)) front::Fail("an index overflows 64 bits");
  return static_cast<int64_t>(value);
}

int64_t DivideDown(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

std::strong_ordering CompareAtoms(const Index::Term& a, const Index::Term& b) {
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.kind == AtomKind::kVariable) {
    return std::pair(a.variable, a.max) <=> std::pair(b.variable, b.max);
  }
  if (a.divisor != b.divisor) return a.divisor <=> b.divisor;
  return a.numerator == b.numerator ? std::strong_ordering::equal : *a.numerator <=> *b.numerator;
}

// What `low`, which is x % d with `quotient` x / d, makes together with d * `high`, if that is one
// value. It is sought in both atoms, as each has dropped the terms that it does not depend on.
std::optional<Index> Dividend(const Index::Term& low, const Index& quotient,
                              const Index::Term& high) {
  const bool wraps = high.kind == AtomKind::kRemainder;
  const auto wrapped = [&](const Index& x, int64_t unit) {
    return wraps ? x % Narrow(WideIndex{unit} * high.divisor) : x;
  };
  if (wrapped(quotient, 1) == Index::Atom(high)) return wrapped(*low.numerator, low.divisor);
  const Index top = wraps ? *high.numerator : Index::Atom(high);
  const Index::Term& inner = top.terms()[0];
  if (top != Index::Atom(inner) || inner.kind != AtomKind::kQuotient ||
      inner.divisor % low.divisor != 0) {
    return std::nullopt;
  }
  const Index dividend = *inner.numerator / (inner.divisor / low.divisor);
  if (dividend % low.divisor != Index::Atom(low)) return std::nullopt;
  return wrapped(dividend, low.divisor);
}

}  // namespace

std::strong_ordering operator<=>(const Index& a, const Index& b) {
  if (a.constant_ != b.constant_) return a.constant_ <=> b.constant_;
  if (a.terms_.size() != b.terms_.size()) return a.terms_.size() <=> b.terms_.size();
  for (size_t i = 0; i < a.terms_.size(); ++i) {
    if (auto order = a.terms_[i].coefficient <=> b.terms_[i].coefficient; std::is_neq(order)) {
      return order;
    }
    if (auto order = CompareAtoms(a.terms_[i], b.terms_[i]); std::is_neq(order)) return order;
  }
  return std::strong_ordering::equal;
}

Index Index::Atom(Term term) {
  if (term.min == term.max) return term.min;
  term.coefficient = 1;
  Index atom;
  atom.terms_.push_back(std::move(term));
  return atom;
}

Index Index::Variable(int id, int64_t extent) { return Atom({.variable = id, .max = extent - 1}); }

void Index::Add(const Index& other) {
  constant_ = Narrow(WideIndex{constant_} + other.constant_);
  for (const Term& term : other.terms_) {
    auto place = std::find_if(terms_.begin(), terms_.end(), [&](const Term& mine) {
      return std::is_gteq(CompareAtoms(mine, term));
    });
    if (place == terms_.end() || std::is_neq(CompareAtoms(*place, term))) {
      terms_.insert(place, term);
      continue;
    }
    place->coefficient = Narrow(WideIndex{place->coefficient} + term.coefficient);
    if (place->coefficient == 0) terms_.erase(place);
  }
}

// Finds k * (x % d) beside k * d * (x / d), or beside k * d * (x / d % e), and joins the two.
bool Index::Recombine() {
  for (const Term& low : terms_) {
    if (low.kind != AtomKind::kRemainder) continue;
    const Index quotient = *low.numerator / low.divisor;
    for (const Term& high : terms_) {
      if (high.kind == AtomKind::kVariable ||
          high.coefficient != WideIndex{low.coefficient} * low.divisor) {
        continue;
      }
      std::optional<Index> joined = Dividend(low, quotient, high);
      if (!joined) continue;
      const Index low_removed = Atom(low) * -low.coefficient;
      const Index high_removed = Atom(high) * -high.coefficient;
      joined = *joined * low.coefficient;
      Add(low_removed);
      Add(high_removed);
      Add(*joined);
      return true;
    }
  }
  return false;
}

Index operator+(const Index& a, const Index& b) {
  Index sum = a;
  sum.Add(b);
  while (sum.Recombine()) {
  }
  return sum;
}

Index operator-(const Index& a, const Index& b) { return a + b * -1; }

Index Index::operator*(int64_t factor) const {
  if (factor == 0) return 0;
  Index product = *this;
  product.constant_ = Narrow(WideIndex{constant_} * factor);
  for (Term& term : product.terms_) {
    term.coefficient = Narrow(WideIndex{term.coefficient} * factor);
  }
  return product;
}

// Writes this as high * factor + low, with each term on one side. True if 0 <= low < factor.
bool Index::Split(int64_t factor, Index& high, Index& low) const {
  high = 0;
  low = constant_;
  for (Term term : terms_) {
    const bool whole = term.coefficient % factor == 0;
    if (whole) term.coefficient /= factor;
    (whole ? high : low).terms_.push_back(std::move(term));
  }
  high.constant_ = DivideDown(low.min(), factor);
  low.constant_ = Narrow(low.constant_ - WideIndex{high.constant_} * factor);
  return low.max() < factor;
}

// The factors that `divisor` shares with a coefficient, the largest first.
std::vector<int64_t> Index::SharedFactors(int64_t divisor) const {
  std::set<int64_t, std::greater<>> factors;
  int64_t all = divisor;
  for (const Term& term : terms_) {
    factors.insert(std::gcd(term.coefficient, divisor));
    all = std::gcd(term.coefficient, all);
  }
  factors.insert(all);
  factors.erase(1);
  factors.erase(divisor);
  return {factors.begin(), factors.end()};
}

Index Index::Division(Term::Kind kind, const Index& numerator, int64_t divisor) {
  const bool quotient = kind == AtomKind::kQuotient;
  return Atom({.kind = kind,
               .numerator = std::make_shared<const Index>(numerator),
               .divisor = divisor,
               .min = quotient ? numerator.min() / divisor : 0,
               .max = quotient ? numerator.max() / divisor : divisor - 1});
}

Index Index::operator/(int64_t divisor) const {
  Index whole;
  Index rest;
  if (Split(divisor, whole, rest)) return whole;
  for (int64_t factor : rest.SharedFactors(divisor)) {
    Index high;
    Index low;
    if (rest.Split(factor, high, low)) return whole + high / (divisor / factor);
  }
  if (rest.terms_.size() == 1 && rest.terms_[0].coefficient == 1) {
    const Term& atom = rest.terms_[0];
    if (atom.kind == AtomKind::kQuotient && FitsAnIndex(WideIndex{atom.divisor} * divisor)) {
      return whole + (*atom.numerator + Narrow(WideIndex{rest.constant_} * atom.divisor)) /
                         (atom.divisor * divisor);
    }
    if (atom.kind == AtomKind::kRemainder && rest.constant_ == 0 && atom.divisor % divisor == 0) {
      return whole + *atom.numerator / divisor % (atom.divisor / divisor);
    }
  }
  return whole + Division(AtomKind::kQuotient, rest, divisor);
}

Index Index::operator%(int64_t divisor) const {
  Index whole;
  Index rest;
  if (Split(divisor, whole, rest)) return rest;
  // An inner remainder by a multiple of the divisor changes nothing.
  for (const Term& term : rest.terms_) {
    if (term.kind == AtomKind::kRemainder &&
        WideIndex{term.coefficient} * term.divisor % divisor == 0) {
      Index opened = rest;
      opened.Add(Atom(term) * -term.coefficient);
      opened.Add(*term.numerator * term.coefficient);
      return opened % divisor;
    }
  }
  for (int64_t factor : rest.SharedFactors(divisor)) {
    Index high;
    Index low;
    if (rest.Split(factor, high, low)) return high % (divisor / factor) * factor + low;
  }
  return Division(AtomKind::kRemainder, rest, divisor);
}

int64_t Index::min() const {
  int64_t sum = constant_;
  for (const Term& t : terms_) {
    sum = Narrow(sum + WideIndex{t.coefficient} * (t.coefficient > 0 ? t.min : t.max));
  }
  return sum;
}

int64_t Index::max() const {
  int64_t sum = constant_;
  for (const Term& t : terms_) {
    sum = Narrow(sum + WideIndex{t.coefficient} * (t.coefficient > 0 ? t.max : t.min));
  }
  return sum;
}

std::set<int> Index::Variables() const {
  std::set<int> variables;
  for (const Term& term : terms_) {
    if (term.kind == AtomKind::kVariable) {
      variables.insert(term.variable);
    } else {
      variables.merge(term.numerator->Variables());
    }
  }
  return variables;
}

int64_t Index::Evaluate(std::span<const int64_t> values) const {
  int64_t sum = constant_;
  for (const Term& term : terms_) {
    if (term.kind == AtomKind::kVariable) {
      sum += term.coefficient * values[term.variable];
      continue;
    }
    const int64_t numerator = term.numerator->Evaluate(values);
    sum += term.coefficient *
           (term.kind == AtomKind::kQuotient ? numerator / term.divisor : numerator % term.divisor);
  }
  return sum;
}

Index Index::Substitute(const std::function<Index(int, const Index&)>& replacement) const {
  Index sum = constant_;
  for (const Term& term : terms_) {
    Index atom;
    if (term.kind == AtomKind::kVariable) {
      atom = replacement(term.variable, Atom(term));
    } else {
      const Index numerator = term.numerator->Substitute(replacement);
      atom = term.kind == AtomKind::kQuotient ? numerator / term.divisor : numerator % term.divisor;
    }
    sum = sum + atom * term.coefficient;
  }
  return sum;
}

std::string Index::ToString(const std::function<std::string(int)>& name_of) const {
  // Positive terms come first, and large strides before small ones, as a person would write it.
  std::vector<Term> terms = terms_;
  std::stable_sort(terms.begin(), terms.end(),
                   [](const Term& a, const Term& b) { return a.coefficient > b.coefficient; });
  const bool constant_first = terms.empty() || (terms[0].coefficient < 0 && constant_ > 0);
  std::string text = constant_first ? std::to_string(constant_) : "";
  for (const Term& term : terms) {
    text += term.coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    if (term.kind == AtomKind::kVariable) {
      text += name_of(term.variable);
    } else {
      const Index& numerator = *term.numerator;
      const bool bare = numerator.terms_.size() == 1 && numerator.constant_ == 0;
      text +=
          fmt::format(fmt::runtime(bare ? "{} {} {}" : "({}) {} {}"), numerator.ToString(name_of),
                      term.kind == AtomKind::kQuotient ? '/' : '%', term.divisor);
    }
    if (std::abs(term.coefficient) != 1) text += fmt::format(" * {}", std::abs(term.coefficient));
  }
  if (!constant_first && constant_ != 0) {
    text += fmt::format(" {} {}", constant_ < 0 ? '-' : '+', std::abs(constant_));
  }
  return text;
}

std::vector<Index> AxisVariables(const Shape& shape, int first_id) {
  std::vector<Index> variables;
  for (int64_t extent : shape) variables.push_back(Index::Variable(first_id++, extent));
  return variables;
}

Index Flatten(const std::vector<Index>& index, const Shape& shape) {
  Index position;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    position = position * shape[axis] + index[axis];
  }
  return position;
}

std::vector<Index> Unflatten(const Index& position, const Shape& shape) {
  std::vector<Index> index(shape.size());
  int64_t stride = 1;
  const int64_t elements = ElementCount(shape);
  for (size_t axis = shape.size(); axis-- > 0;) {
    // The outermost axis takes no remainder: a position is assumed to be in range.
    const bool outermost = stride * shape[axis] == elements && shape[axis] > 1;
    index[axis] = outermost ? position / stride : position / stride % shape[axis];
    stride *= shape[axis];
  }
  return index;
}

}  // namespace landrace
