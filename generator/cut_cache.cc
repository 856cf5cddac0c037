#include "generator/cut_cache.h"

#include <algorithm>
#include <utility>

#include "generator/partition.h"
#include "generator/rewrites.h"

namespace landrace {

CutCache::CutCache(const Task& task, RunTimeScale scale, const Machine& machine)
    : task_(task), scale_(std::move(scale)), machine_(machine) {}

// A gene that is asked for as before, or for the value that it took, takes that value again. So the
// same gene comes next.
bool CutCache::Entry::Serves(const Genome& genome) const {
  for (size_t i = 0; i < asked.size(); ++i) {
    const Gene& gene = cut.genes[i];
    const auto own = genome.find(gene.name);
    const bool same = own == genome.end()
                          ? !asked[i]
                          : own->second == asked[i] || own->second == gene.values[gene.chosen];
    if (!same) return false;
  }
  return true;
}

CutTask CutCache::CutAfresh(const Genome& genome) const {
  GeneReader reader(genome);
  CutTask cut;
  cut.plain = reader.Word(kStyleGene, {"plain", "fused"}, "fused", Trait::kAlgorithm) == "plain";
  if (cut.plain) reader.Freeze();
  const std::optional<Task> rewritten =
      cut.plain || !scale_.dim.empty() ? std::nullopt : RewriteGraph(task_, machine_, reader);
  const Task& task = rewritten ? *rewritten : task_;
  cut.stages = CutIntoStages(task, scale_, machine_, cut.plain, reader);
  cut.storage = AssignStorage(task, scale_, cut.stages);
  cut.genes = reader.genes();
  return cut;
}

const CutTask& CutCache::CutFor(const Genome& genome) {
  constexpr size_t kMostKept = 8;
  const auto known = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const Entry& entry) { return entry.Serves(genome); });
  if (known != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, known);
    return known->cut;
  }
  Entry made{CutAfresh(genome)};
  for (const Gene& gene : made.cut.genes) {
    const auto own = genome.find(gene.name);
    made.asked.push_back(own == genome.end() ? std::nullopt : std::optional(own->second));
  }
  if (entries_.size() == kMostKept) entries_.pop_back();
  return entries_.emplace_front(std::move(made)).cut;
}

}  // namespace landrace
