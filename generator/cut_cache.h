// A task's stages, for each way of cutting it that was lately asked for. Most genomes of a search
// differ only in genes that are read after the cuts.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "generator/genome.h"
#include "generator/schedule.h"
#include "generator/stage.h"
#include "generator/storage.h"

namespace landrace {

constexpr const char* kStyleGene = "program.style";

// All that is decided before any stage is planned.
struct CutTask {
  std::vector<Gene> genes;  // Those that decided it.
  bool plain = false;
  std::vector<Stage> stages;
  Storage storage;
};

class CutCache {
 public:
  // The task and the machine outlive it.
  CutCache(const Task& task, RunTimeScale scale, const Machine& machine);

  // It lasts until the next call.
  const CutTask& CutFor(const Genome& genome);

 private:
  struct Entry {
    bool Serves(const Genome& genome) const;

    CutTask cut;
    std::vector<std::optional<std::string>> asked;  // What its genome had for each of the genes.
  };

  CutTask CutAfresh(const Genome& genome) const;

  const Task& task_;
  const RunTimeScale scale_;
  const Machine& machine_;
  std::list<Entry> entries_;  // The latest to be used first.
};

}  // namespace landrace
