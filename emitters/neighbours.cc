#include "emitters/neighbours.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

namespace landrace {
namespace {

constexpr double kUnknownGain = 0.03;
constexpr double kAwaitedGain = -0.05;  // Better to see its result before trying it elsewhere.
constexpr double kTrustInGains = 0.4;   // Earlier gains were mostly over worse kernels than these.
constexpr double kCostOfFurtherStep = 0.04;
constexpr double kCostOfOtherVariant = 0.05;
constexpr double kPullOfGradient = 0.03;
constexpr double kScoreJitter = 0.01;
constexpr double kHopelessScore = -0.25;

}  // namespace

const Neighbours::Change* Neighbours::GeneRecord::Find(const Gene& gene, int from, int to) const {
  const auto found = std::find_if(changes.begin(), changes.end(), [&](const Change& change) {
    return change.from == gene.values[from] && change.to == gene.values[to];
  });
  return found == changes.end() ? nullptr : &*found;
}

Neighbours::Change& Neighbours::GeneRecord::Enter(const Gene& gene, int from, int to) {
  if (const Change* known = Find(gene, from, to)) return changes[known - changes.data()];
  return changes.emplace_back(Change{gene.values[from], gene.values[to]});
}

void Neighbours::Record(const Gene& gene, int from, int to, double gain) {
  GeneRecord& record = records_[gene.name];
  for (Mean* mean : {&record.Enter(gene, from, to).gain, &record.directions[to > from ? 1 : 0]}) {
    mean->sum += gain;
    ++mean->count;
  }
}

void Neighbours::Learn(const Genes& parent, const Genome& child, double gain) {
  for (const Gene& gene : parent) {
    const auto own = child.find(gene.name);
    if (own == child.end() || own->second == gene.values[gene.chosen]) continue;
    const auto value = std::find(gene.values.begin(), gene.values.end(), own->second);
    if (value == gene.values.end()) return;
    const int to = static_cast<int>(value - gene.values.begin());
    Record(gene, gene.chosen, to, gain);
    Record(gene, to, gene.chosen, -gain);
    return;
  }
}

double Neighbours::ExpectedGain(const GeneRecord& record, const Gene& gene, int value, bool numeric,
                                const Leaning& leaning) {
  // One with no result yet has been proposed.
  if (const Change* change = record.Find(gene, gene.chosen, value)) {
    return change->gain.count > 0 ? change->gain.sum / change->gain.count : kAwaitedGain;
  }
  // What this search has seen comes first, so advice that fails here is soon forgotten.
  const auto advised = [&](double unadvised, double trust) {
    const double gain =
        leaning.gain > 0 ? kUnknownGain + kTrustInGains * leaning.gain : leaning.gain;
    return std::lerp(unadvised, gain, trust * leaning.confidence);
  };
  if (!numeric) return advised(kUnknownGain, 1);
  const double distance = kCostOfFurtherStep * (std::abs(value - gene.chosen) - 1);
  const Mean& seen = record.directions[value > gene.chosen ? 1 : 0];
  if (seen.count == 0) return advised(kUnknownGain - distance, 1);
  return advised(0.5 * seen.sum / seen.count - distance, 0.5);
}

std::vector<Neighbour> Neighbours::Untried(const std::vector<Centre>& centres,
                                           const Descriptors& descriptors, int count,
                                           Rng& rng) const {
  static const GeneRecord blank;
  std::normal_distribution<double> jitter(0, kScoreJitter);
  std::vector<std::pair<double, Neighbour>> scored;
  for (const Centre& centre : centres) {
    for (int g = 0; g < static_cast<int>(centre.genes->size()); ++g) {
      const Gene& gene = (*centre.genes)[g];
      const bool numeric = IsNumeric(gene);
      const auto known = records_.find(gene.name);
      const GeneRecord& record = known == records_.end() ? blank : known->second;
      const auto marks = tried_.find({centre.id, g});
      for (int value = 0; value < static_cast<int>(gene.values.size()); ++value) {
        if (value == gene.chosen) continue;
        const double promise =
            ExpectedGain(record, gene, value, numeric, LeaningAt(centre.leanings, g, value)) -
            centre.deficit + kPullOfGradient * Alignment(descriptors, centre.gradient, gene, value);
        for (const bool follow : {false, true}) {
          // Other genes usually still suit a new number, and seldom a new kind of schedule.
          const double score = promise - (follow == numeric ? kCostOfOtherVariant : 0);
          const bool tried = marks != tried_.end() && marks->second[value][follow ? 1 : 0];
          if (score < kHopelessScore || tried) continue;
          scored.emplace_back(score + jitter(rng), Neighbour{centre.id, centre.genes,
                                                             centre.leanings, g, value, follow});
        }
      }
    }
  }
  const auto last = scored.begin() + std::min(count, static_cast<int>(scored.size()));
  std::partial_sort(scored.begin(), last, scored.end(),
                    [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<Neighbour> best;
  for (auto entry = scored.begin(); entry != last; ++entry) best.push_back(entry->second);
  return best;
}

void Neighbours::MarkTried(const Neighbour& neighbour, bool proposed) {
  const Gene& gene = (*neighbour.genes)[neighbour.gene];
  auto& marks =
      tried_.try_emplace({neighbour.centre, neighbour.gene}, gene.values.size()).first->second;
  marks[neighbour.value][neighbour.follow ? 1 : 0] = true;
  if (proposed) records_[gene.name].Enter(gene, gene.chosen, neighbour.value);
}

}  // namespace landrace
