#include "emitters/mutations.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace landrace {
namespace {

std::string_view OwnerOf(std::string_view gene) { return gene.substr(0, gene.rfind('.')); }

std::optional<int64_t> AsNumber(const std::string& value) {
  int64_t number = 0;
  const char* const end = value.data() + value.size();
  const auto [stop, error] = std::from_chars(value.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

// The gene's adjacent value that is larger, or smaller. Null at the end of its range.
const std::string* AdjacentNumber(const Gene& gene, bool larger) {
  for (const int value : {gene.chosen - 1, gene.chosen + 1}) {
    if (value < 0 || value >= static_cast<int>(gene.values.size())) continue;
    if ((AsNumber(gene.values[value]) > AsNumber(gene.values[gene.chosen])) == larger) {
      return &gene.values[value];
    }
  }
  return nullptr;
}

// Draws a gene and a new value, by `prior(gene, value)` tilted along the gradient and the leanings.
template <typename Prior>
std::optional<Genome> DrawChange(const Genes& genes, const Descriptors& descriptors,
                                 const Gradient& gradient, const Leanings* leanings, bool follow,
                                 Rng& rng, Prior prior) {
  std::vector<std::pair<int, int>> changes;
  std::vector<double> weights;
  for (int g = 0; g < static_cast<int>(genes.size()); ++g) {
    for (int value = 0; value < static_cast<int>(genes[g].values.size()); ++value) {
      if (value == genes[g].chosen) continue;
      changes.emplace_back(g, value);
      const Leaning leaning = LeaningAt(leanings, g, value);
      weights.push_back(prior(genes[g], value) *
                        std::exp(3 * Alignment(descriptors, gradient, genes[g], value) +
                                 8 * leaning.confidence * leaning.gain));
    }
  }
  if (changes.empty()) return std::nullopt;
  const auto [gene, value] = changes[DrawWeighted(weights, rng)];
  return WithValue(genes, gene, value, follow);
}

}  // namespace

bool IsNumeric(const Gene& gene) {
  return std::all_of(gene.values.begin(), gene.values.end(),
                     [](const std::string& value) { return AsNumber(value).has_value(); });
}

Genome WithValue(const Genes& genes, int gene, int value, bool follow) {
  Genome genome = GenomeOf(genes);
  genome[genes[gene].name] = genes[gene].values[value];
  if (!follow) return genome;
  const std::string_view owner = OwnerOf(genes[gene].name);
  for (size_t later = gene + 1; later < genes.size(); ++later) {
    if (OwnerOf(genes[later].name) == owner) genome.erase(genes[later].name);
  }
  return genome;
}

std::vector<Genome> NearChanges(const Genes& genes, int gene) {
  const bool numeric = IsNumeric(genes[gene]);
  std::vector<Genome> changes;
  for (int value = 0; value < std::ssize(genes[gene].values); ++value) {
    const int steps = std::abs(value - genes[gene].chosen);
    if (steps == 0 || (numeric && steps > 2)) continue;
    changes.push_back(WithValue(genes, gene, value, /*follow=*/false));
  }
  return changes;
}

double Alignment(const Descriptors& descriptors, const Gradient& gradient, const Gene& gene,
                 int value) {
  if (gene.trait == Trait::kNone) return 0;
  double slope = 0;
  for (size_t axis = 0; axis < gradient.size(); ++axis) {
    if (descriptors.axes()[axis].trait == gene.trait) slope += gradient[axis];
  }
  return std::clamp(slope, -1.0, 1.0) * gene.direction * (value > gene.chosen ? 1 : -1);
}

std::optional<Genome> StepGene(const Genes& genes, const Descriptors& descriptors,
                               const Gradient& gradient, Rng& rng, const Leanings* leanings) {
  return DrawChange(
      genes, descriptors, gradient, leanings, false, rng,
      [](const Gene& gene, int value) { return std::pow(0.25, std::abs(value - gene.chosen)); });
}

std::optional<Genome> SwitchGene(const Genes& genes, const Descriptors& descriptors,
                                 const Gradient& gradient, Rng& rng, const Leanings* leanings) {
  return DrawChange(genes, descriptors, gradient, leanings, true, rng, [](const Gene& gene, int) {
    return (IsNumeric(gene) ? 0.3 : 1.0) / static_cast<double>(gene.values.size() - 1);
  });
}

std::optional<Genome> MoveFactor(const Genes& genes, Rng& rng) {
  std::vector<const Gene*> rising;
  std::vector<const Gene*> falling;
  for (const Gene& gene : genes) {
    if (!IsNumeric(gene)) continue;
    if (AdjacentNumber(gene, true) != nullptr) rising.push_back(&gene);
    if (AdjacentNumber(gene, false) != nullptr) falling.push_back(&gene);
  }
  std::vector<std::pair<const Gene*, const Gene*>> pairs;
  for (const Gene* up : rising) {
    for (const Gene* down : falling) {
      if (up != down && OwnerOf(up->name) == OwnerOf(down->name)) pairs.emplace_back(up, down);
    }
  }
  if (pairs.empty()) return std::nullopt;
  const auto [up, down] = pairs[DrawBelow(pairs.size(), rng)];
  Genome genome = GenomeOf(genes);
  genome[up->name] = *AdjacentNumber(*up, true);
  genome[down->name] = *AdjacentNumber(*down, false);
  return genome;
}

std::optional<Genome> TakeStage(const Genes& genes, const Genes& donor, Rng& rng) {
  Genome genome = GenomeOf(genes);
  Genome differing;
  std::set<std::string> owners;
  for (const auto& [name, value] : GenomeOf(donor)) {
    if (const auto own = genome.find(name); own != genome.end() && own->second == value) continue;
    differing[name] = value;
    owners.emplace(OwnerOf(name));
  }
  if (owners.empty()) return std::nullopt;
  const std::string_view owner = *std::next(owners.begin(), DrawBelow(owners.size(), rng));
  for (const auto& [name, value] : differing) {
    if (owners.size() > 1 ? OwnerOf(name) == owner : DrawChance(0.5, rng)) genome[name] = value;
  }
  return genome;
}

}  // namespace landrace
