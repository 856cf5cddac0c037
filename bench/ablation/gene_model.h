// How a kernel's speed depends on its genes, as learnt from one search's results. Pure.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "emitters/tuning/gaussian_process.h"
#include "generator/genome.h"

namespace landrace {

class GeneModel {
 public:
  struct Observation {
    Genome genome;
    std::optional<double> slowdown;  // Its time over the best so far. None while it is awaited.
  };

  // Replaces all earlier observations. Some must have a slowdown.
  void Learn(const std::vector<Observation>& observations);
  // For each genome, how far it may be expected to beat the best. Only the order means anything.
  std::vector<float> Promise(const std::vector<Genome>& genomes) const;

 private:
  struct Feature {
    int place = 0;
    std::map<std::string, float> values;  // Their coordinates.
  };

  void Meet(const Genome& genome);
  tuning::Coordinates CoordinatesOf(const Genome& genome) const;

  std::map<std::string, Feature> features_;  // By gene.
  std::optional<tuning::Covariance> covariance_;
  size_t fitted_results_ = 0;
  std::optional<tuning::GaussianProcess> process_;
  float best_score_ = 0;
};

}  // namespace landrace
