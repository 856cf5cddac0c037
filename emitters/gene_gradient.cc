#include "emitters/gene_gradient.h"

#include <algorithm>
#include <functional>

namespace landrace {
namespace {

constexpr double kLeastGain = 0.005;  // Less is noise.
constexpr size_t kMostSummed = 6;
constexpr size_t kChangesKept = 400;
constexpr double kLeadJitter = 0.002;

Genome Without(Genome genome, const Genome& other) {
  std::erase_if(genome, [&](const auto& choice) {
    const auto same = other.find(choice.first);
    return same != other.end() && same->second == choice.second;
  });
  return genome;
}

bool ShareAGene(const Genome& one, const Genome& other) {
  return std::ranges::any_of(one, [&](const auto& choice) { return other.contains(choice.first); });
}

}  // namespace

void GeneGradient::Record(Change change, double gain) {
  // Genes that only the first has are left out, as the generator ignores those that it does not
  // read.
  std::erase_if(change.first,
                [&](const auto& choice) { return !change.second.contains(choice.first); });
  if (change.first.empty()) return;
  Evidence& evidence = changes_[std::move(change)];
  if (evidence.count++ == 0) evidence.serial = ++serials_;
  evidence.gains += gain;
  if (changes_.size() <= kChangesKept) return;
  changes_.erase(
      std::ranges::min_element(changes_, {}, [](const auto& one) { return one.second.serial; }));
}

void GeneGradient::Learn(const Genome& before, const Genome& after, double gain) {
  Genome left = Without(before, after);
  Genome taken = Without(after, before);
  Record({left, taken}, gain);
  Record({std::move(taken), std::move(left)}, -gain);
}

// The largest of those that start from its values, in the order of their serials.
std::vector<GeneGradient::Entry> GeneGradient::GainsAt(const Genome& centre) const {
  std::vector<Entry> gains;
  for (const auto& entry : changes_) {
    if (entry.second.gain() < kLeastGain) continue;
    if (std::ranges::includes(centre, entry.first.first)) gains.push_back(&entry);
  }
  std::ranges::stable_sort(gains, std::greater(), [](Entry one) { return one->second.gain(); });
  gains.resize(std::min(gains.size(), kMostSummed));
  std::ranges::sort(gains, {}, [](Entry one) { return one->second.serial; });
  return gains;
}

std::optional<GeneGradient::Sum> GeneGradient::Next(const std::vector<Centre>& centres, Rng& rng) {
  struct Prospect {
    double lead = 0;
    std::vector<int64_t> key;
    Sum sum;
  };
  std::normal_distribution<double> jitter(0, kLeadJitter);
  Prospect best;
  for (const Centre& centre : centres) {
    const Genome genome = GenomeOf(*centre.genes);
    // Every set of its gains in which no two change the same gene.
    std::vector<std::vector<Entry>> sets(1);
    for (const Entry gain : GainsAt(genome)) {
      const auto clashes = [&](Entry other) {
        return ShareAGene(gain->first.second, other->first.second);
      };
      for (size_t k = 0, before = sets.size(); k < before; ++k) {
        if (std::ranges::none_of(sets[k], clashes)) sets.emplace_back(sets[k]).push_back(gain);
      }
    }
    for (size_t k = 1; k < sets.size(); ++k) {
      Prospect next{-centre.deficit, {centre.id}, {centre.id}};
      for (const Entry gain : sets[k]) {
        next.lead += gain->second.gain();
        next.key.push_back(gain->second.serial);
      }
      if (next.lead < kLeastGain || given_.contains(next.key)) continue;
      if ((next.lead += jitter(rng)) <= best.lead) continue;
      for (const Entry gain : sets[k]) {
        next.sum.genome.insert(gain->first.second.begin(), gain->first.second.end());
      }
      next.sum.genome.insert(genome.begin(), genome.end());
      best = std::move(next);
    }
  }
  if (best.key.empty()) return std::nullopt;
  given_.insert(std::move(best.key));
  return std::move(best.sum);
}

}  // namespace landrace
