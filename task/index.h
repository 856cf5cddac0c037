// Integer index expressions: the language of views, and of every address that a kernel computes.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "task/types.h"

namespace landrace {

// An immutable sum of a constant and multiples of atoms. An atom is a variable with a known range,
// or the quotient or remainder of another Index by a positive constant. Division rounds down.
//
// Every operation simplifies, using the variables' ranges, so that flattening an unflattened index
// gives the index back. Equal expressions are always equal in value; the converse usually holds.
// A size known only at run time fits in as one more variable.
class Index {
 public:
  struct Term {
    enum class Kind { kVariable, kQuotient, kRemainder };
    Kind kind = Kind::kVariable;
    int variable = 0;
    std::shared_ptr<const Index> numerator;  // Never negative, so C's / and % are right.
    int64_t divisor = 1;
    int64_t min = 0;  // The atom's inclusive range.
    int64_t max = 0;
    int64_t coefficient = 1;
  };

  Index(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  // A variable that runs over 0 .. extent - 1. With an extent of 1 it is the constant 0.
  static Index Variable(int id, int64_t extent);
  // A term's atom alone, without its coefficient.
  static Index Atom(Term term);

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator-(const Index& a, const Index& b);
  Index operator*(int64_t factor) const;
  Index operator/(int64_t divisor) const;
  Index operator%(int64_t divisor) const;

  int64_t constant() const { return constant_; }
  const std::vector<Term>& terms() const { return terms_; }
  bool is_constant() const { return terms_.empty(); }
  // Bounds that always hold, and may be loose.
  int64_t min() const;
  int64_t max() const;
  std::set<int> Variables() const;

  // `values` is indexed by variable id.
  int64_t Evaluate(std::span<const int64_t> values) const;
  // Replaces each variable by `replacement(id, the variable itself)`.
  Index Substitute(const std::function<Index(int, const Index&)>& replacement) const;
  // In C's syntax.
  std::string ToString(const std::function<std::string(int)>& name_of) const;

  friend std::strong_ordering operator<=>(const Index& a, const Index& b);
  friend bool operator==(const Index& a, const Index& b) { return std::is_eq(a <=> b); }

 private:
  static Index Division(Term::Kind kind, const Index& numerator, int64_t divisor);
  void Add(const Index& other);
  bool Recombine();
  bool Split(int64_t factor, Index& high, Index& low) const;
  std::vector<int64_t> SharedFactors(int64_t divisor) const;

  int64_t constant_ = 0;
  std::vector<Term> terms_;  // Sorted by atom, with no zero coefficient.
};

// Variables first_id, first_id + 1, ... over the axes of `shape`.
std::vector<Index> AxisVariables(const Shape& shape, int first_id = 0);
// The row-major position of `index`, and its inverse.
Index Flatten(const std::vector<Index>& index, const Shape& shape);
std::vector<Index> Unflatten(const Index& position, const Shape& shape);

}  // namespace landrace
