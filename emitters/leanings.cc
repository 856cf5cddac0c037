#include "emitters/leanings.h"

#include <algorithm>

#include "knowledge/advice.h"
#include "knowledge/outline.h"
#include "knowledge/techniques.h"

namespace landrace {
namespace {

Leaning WeighPrecedents(const std::vector<Precedent>& precedents, proto::Bottleneck bottleneck) {
  constexpr double kOtherStateWeight = 0.3;
  constexpr double kHalfSureWeight = 0.3;
  Leaning leaning;
  double total = 0;
  double heaviest = 0;
  for (const Precedent& precedent : precedents) {
    const bool same_state =
        bottleneck == proto::BOTTLENECK_UNSPECIFIED || bottleneck == precedent.bottleneck;
    const double weight = precedent.weight * (same_state ? 1 : kOtherStateWeight);
    leaning.gain += weight * precedent.gain;
    total += weight;
    if (weight <= heaviest) continue;
    heaviest = weight;
    leaning.insight = precedent.insight;
  }
  leaning.gain /= total;
  leaning.confidence = total / (total + kHalfSureWeight);
  return leaning;
}

}  // namespace

Leanings LeaningsFor(const Advice& advice, const Task& task, const std::vector<Gene>& genes,
                     proto::Bottleneck bottleneck) {
  if (advice.precedents.empty() || genes.empty()) return {};
  const Genome genome = GenomeOf(genes);
  if (IsPlainGenome(genome)) return {};
  const Outline outline = OutlineOf(task, genome);
  const proto::StageSchedule between_stages;
  Leanings leanings;
  for (const Gene& gene : genes) {
    std::vector<Leaning>& by_value = leanings.emplace_back(gene.values.size());
    const StageOutline* stage = outline.StageOf(gene.name);
    if (stage != nullptr && stage->schedule.share() < kMinorStageShare) continue;
    for (int value = 0; value < std::ssize(gene.values); ++value) {
      const auto known = advice.precedents.find(
          GeneTechnique(stage != nullptr ? stage->schedule : between_stages, GeneKind(gene.name),
                        gene.values[gene.chosen], gene.values[value])
              .key());
      if (value == gene.chosen || known == advice.precedents.end()) continue;
      by_value[value] = WeighPrecedents(known->second, bottleneck);
    }
  }
  return leanings;
}

void DropLosingSeeds(const std::vector<Gene>& genes, const Leanings& leanings,
                     std::vector<Genome>& seeds) {
  constexpr double kSureLoss = -0.1;
  if (leanings.empty()) return;
  const auto loses = [&](const Genome& seed) {
    double promise = 0;
    for (size_t g = 0; g < genes.size(); ++g) {
      for (size_t value = 0; value < genes[g].values.size(); ++value) {
        const auto set = seed.find(genes[g].name);
        if (set == seed.end() || set->second != genes[g].values[value]) continue;
        promise += leanings[g][value].confidence * leanings[g][value].gain;
      }
    }
    return promise <= kSureLoss;
  };
  seeds.erase(std::remove_if(seeds.begin() + 1, seeds.end(), loses), seeds.end());
}

Leaning LeaningAt(const Leanings* leanings, int gene, int value) {
  return leanings == nullptr || leanings->empty() ? Leaning() : (*leanings)[gene][value];
}

}  // namespace landrace
