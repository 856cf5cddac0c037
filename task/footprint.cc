#include "task/footprint.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <optional>

namespace landrace {
namespace {

constexpr int kMostCuts = 256;
constexpr size_t kMostLattices = 32;

// Part of the variables' box: the conditions of the mask, then the position.
using Piece = std::vector<Index>;

Piece Replace(Piece piece, int variable, const Index& value) {
  for (Index& index : piece) {
    index =
        index.Substitute([&](int id, const Index& old) { return id == variable ? value : old; });
  }
  return piece;
}

const Index::Term* InnermostDivision(const Index& index) {
  for (const Index::Term& term : index.terms()) {
    if (!term.numerator) continue;
    const Index::Term* inner = InnermostDivision(*term.numerator);
    return inner != nullptr ? inner : &term;
  }
  return nullptr;
}

const Index::Term& WidestTerm(const Index& linear) {
  return *std::max_element(
      linear.terms().begin(), linear.terms().end(), [](const Index::Term& a, const Index::Term& b) {
        return std::abs(a.coefficient) * a.max < std::abs(b.coefficient) * b.max;
      });
}

std::vector<Piece> CutAt(const Piece& piece, const Index::Term& term, int64_t cut) {
  const int id = term.variable;
  return {Replace(piece, id, Index::Variable(id, cut)),
          Replace(piece, id, Index::Variable(id, term.max + 1 - cut) + cut)};
}

// Cuts so that the condition always holds on one side, or else in half.
std::vector<Piece> CutByCondition(const Piece& piece, const Index& condition) {
  const Index::Term& term = WidestTerm(condition);
  const int64_t extent = term.max + 1;
  const int64_t doubtful = CeilDiv(-condition.min(), std::abs(term.coefficient));
  if (doubtful <= 0 || doubtful >= extent) return CutAt(piece, term, extent / 2);
  return CutAt(piece, term, term.coefficient > 0 ? doubtful : extent - doubtful);
}

// Splits a variable into two digits, or cuts where the quotient changes.
std::vector<Piece> CutByDivision(const Piece& piece, const Index::Term& division, int fresh_id) {
  const Index& numerator = *division.numerator;
  const Index::Term& term = WidestTerm(numerator);
  const int64_t extent = term.max + 1;
  const int64_t period = division.divisor / std::gcd(term.coefficient, division.divisor);
  if (extent < 2 * period || period == 1) {
    const int64_t next_multiple = (numerator.min() / division.divisor + 1) * division.divisor;
    return CutByCondition(piece, numerator - next_multiple);
  }
  if (extent % period != 0) return CutAt(piece, term, extent / period * period);
  return {Replace(piece, term.variable,
                  Index::Variable(fresh_id, extent / period) * period +
                      Index::Variable(term.variable, period))};
}

// Simpler pieces that make up this one; nothing if it is linear and its mask always holds.
std::optional<std::vector<Piece>> Simplify(Piece& piece, int fresh_id) {
  for (size_t k = piece.size() - 1; k-- > 0;) {
    if (piece[k].max() < 0) return std::vector<Piece>();
    if (piece[k].min() >= 0) piece.erase(piece.begin() + static_cast<int>(k));
  }
  for (const Index& index : piece) {
    if (const auto* division = InnermostDivision(index)) {
      return CutByDivision(piece, *division, fresh_id);
    }
  }
  if (piece.size() > 1) return CutByCondition(piece, piece[0]);
  return std::nullopt;
}

}  // namespace

int64_t Footprint::Lattice::size() const {
  int64_t product = 1;
  for (const Step& step : steps) product *= step.count;
  return product;
}

int64_t Footprint::Lattice::last() const {
  int64_t sum = offset;
  for (const Step& step : steps) sum += step.stride * (step.count - 1);
  return sum;
}

bool Footprint::Lattice::Normalize() {
  std::vector<Step> sorted = std::exchange(steps, {});
  std::sort(sorted.begin(), sorted.end());
  bool exact = true;
  for (const Step& step : sorted) {
    if (step.count == 1 || step.stride == 0) continue;
    Step* inner = steps.empty() ? nullptr : &steps.back();
    if (inner != nullptr && step.stride % inner->stride == 0 &&
        step.stride <= inner->stride * inner->count) {
      inner->count += step.stride / inner->stride * (step.count - 1);
    } else if (step.stride > last() - offset) {
      steps.push_back(step);
    } else {
      exact = false;
      if (step.count > inner->count) *inner = step;
    }
  }
  return exact;
}

// Becomes the union, if that is a lattice.
bool Footprint::Lattice::Absorb(const Lattice& other) {
  const bool solid = steps.size() == 1 && steps[0].stride == 1;
  if (solid && other.offset >= offset && other.last() <= last()) return true;
  const int64_t shift = other.offset - offset;
  if (shift < 0) return false;
  if (steps == other.steps) {
    Lattice both = *this;
    both.steps.push_back({shift, 2});
    if (!both.Normalize()) return false;
    *this = both;
    return true;
  }
  for (size_t k = 0; k < steps.size(); ++k) {
    // `other` may be this lattice moved along step k, with another count there.
    const Step step = steps[k];
    if (shift % step.stride != 0 || shift / step.stride > step.count) continue;
    Lattice probe = *this;
    probe.steps[k].count = other.size() / (size() / step.count);
    const int64_t count = probe.steps[k].count;
    if (count < 1 || !probe.Normalize() || probe.steps != other.steps) continue;
    probe = *this;
    probe.steps[k].count = std::max(step.count, shift / step.stride + count);
    if (!probe.Normalize()) continue;
    *this = probe;
    return true;
  }
  return false;
}

void Footprint::AddLinear(const Index& position) {
  Lattice added{.offset = position.min()};
  for (const Index::Term& term : position.terms()) {
    added.steps.push_back({std::abs(term.coefficient), term.max + 1});
  }
  added.Normalize();
  for (size_t k = 0; k < lattices_.size();) {
    if (lattices_[k].Absorb(added)) {
      added = lattices_[k];
    } else if (!added.Absorb(lattices_[k])) {
      ++k;
      continue;
    }
    lattices_.erase(lattices_.begin() + static_cast<int>(k));
    k = 0;
  }
  const auto place = std::find_if(lattices_.begin(), lattices_.end(),
                                  [&](const Lattice& old) { return old.size() < added.size(); });
  lattices_.insert(place, added);
  if (lattices_.size() > kMostLattices) lattices_.pop_back();
}

void Footprint::Add(const Index& position, const std::vector<Index>& mask) {
  std::deque<Piece> pending = {mask};
  pending[0].push_back(position);
  for (int cuts = 0; !pending.empty(); pending.pop_front()) {
    const auto parts = Simplify(pending.front(), 4 * kFirstFreeVariable + cuts);
    if (!parts) {
      AddLinear(pending.front().back());
    } else if (++cuts <= kMostCuts) {
      pending.insert(pending.end(), parts->begin(), parts->end());
    }
  }
}

std::vector<Index> Footprint::Positions() const {
  std::vector<Index> positions;
  for (const Lattice& lattice : lattices_) {
    Index position = lattice.offset;
    int id = 0;
    for (const auto& step : lattice.steps) {
      position = position + Index::Variable(id++, step.count) * step.stride;
    }
    positions.push_back(position);
  }
  return positions;
}

// The largest lattice, and each other that lies wholly before or after all that are counted.
int64_t Footprint::Count() const {
  std::vector<const Lattice*> counted;
  int64_t count = 0;
  for (const Lattice& lattice : lattices_) {
    const auto overlaps = [&](const Lattice* other) {
      return lattice.offset <= other->last() && other->offset <= lattice.last();
    };
    if (std::any_of(counted.begin(), counted.end(), overlaps)) continue;
    counted.push_back(&lattice);
    count += lattice.size();
  }
  return count;
}

}  // namespace landrace
