#include "emitters/space_walk.h"

namespace landrace {

Genome SpaceWalk::Current() const {
  Genome genome;
  for (const auto& [gene, offset] : path_) {
    genome[gene.name] = gene.values[(gene.chosen + offset) % gene.values.size()];
  }
  return genome;
}

void SpaceWalk::Advance(const std::vector<Gene>& genes_read) {
  for (size_t depth = path_.size(); depth < genes_read.size(); ++depth) {
    path_.push_back({genes_read[depth]});
  }
  while (!path_.empty() &&
         ++path_.back().offset >= static_cast<int>(path_.back().gene.values.size())) {
    path_.pop_back();
  }
  done_ = path_.empty();
}

}  // namespace landrace
