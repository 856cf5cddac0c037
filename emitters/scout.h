// Climbs a forecast: from recalled schedules and the task's own, one gene at a time, to the untried
// one that is expected to be fastest.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "emitters/emitter.h"
#include "generator/generator.h"
#include "knowledge/forecast.h"
#include "knowledge/outline.h"

namespace landrace {

class Scout {
 public:
  // For a task with a graph.
  Scout(const SearchView& view, const std::vector<PastSearch>& past);

  // Adds the genome, and its neighbours, to those that may be proposed.
  void Consider(const Genome& genome);
  // A kernel that the task has never had. Nothing means that it is done, as it is once the task has
  // so many results of its own that the past has little to add.
  Emission Next();

 private:
  struct Prospect {
    Forecast::Probe probe;
    double badness = 0;
    bool settled = false;  // The generator has said that this is the genome that it makes.
    bool closed = false;   // Proposed, rejected, or another genome by another name.
  };
  using Prospects = std::map<Genome, Prospect>;

  std::vector<float> VectorOf(const Genome& genome) const;
  Prospect& ProspectOf(const Genome& genome);
  absl::Status CatchUp();
  std::vector<double> Slowdowns() const;
  Prospects::iterator MostPromising(bool settled_only);

  const SearchView& view_;
  const StageOutline stage_;  // The task's main one, which is all that the forecast knows of.
  Forecast forecast_;
  Prospects prospects_;
  int64_t seen_ = 0;
  std::map<int64_t, Genome> own_;  // By id: the candidates that the forecast has.
};

}  // namespace landrace
