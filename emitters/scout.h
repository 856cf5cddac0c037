// Climbs a forecast: from recalled schedules and the task's own, one gene at a time, to the untried
// one that is expected to be fastest.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "emitters/emitter.h"
#include "generator/generator.h"
#include "knowledge/forecast.h"
#include "knowledge/outline.h"

namespace landrace {

// A task with this many candidates has little left to learn from the past.
constexpr int kScoutedCandidates = 150;

class Scout {
 public:
  // For a task with a graph.
  Scout(const SearchView& view, const std::vector<PastSearch>& past);

  // Adds the genome, and its neighbours, to those that may be proposed. `promise` is what the past
  // thinks of its design.
  void Consider(const Genome& genome, double promise = 0);
  // A kernel that the task has never had. Nothing means that it is done, as it is once the task has
  // so many results of its own that the past has little to add.
  Emission Next();
  // The same within the design that the past thinks most of, for the little that the task has tried
  // it. Nothing once each promising one has had its chance.
  Emission NextOfAnotherDesign();

 private:
  struct Prospect {
    Forecast::Probe probe;
    std::string design;
    double badness = 0;
    bool settled = false;  // The generator has said that this is the genome that it makes.
    bool closed = false;   // Proposed, rejected, or another genome by another name.
  };
  using Prospects = std::map<Genome, Prospect>;

  std::vector<float> VectorOf(const Genome& genome) const;
  Prospect& ProspectOf(const Genome& genome);
  absl::Status CatchUp();
  std::vector<double> Slowdowns() const;
  // A null design is any.
  Prospects::iterator MostPromising(const std::string* design, bool settled_only);
  Emission Climb(const std::string* design);

  const SearchView& view_;
  const Outline outline_;
  const StageOutline& stage_;  // The task's main one, which is all that the forecast knows of.
  Forecast forecast_;
  Prospects prospects_;
  std::map<std::string, double> designs_;  // Their promise.
  int64_t seen_ = 0;
  std::map<int64_t, Genome> own_;  // By id: the candidates that the forecast has.
};

}  // namespace landrace
