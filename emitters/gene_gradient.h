// A gradient over genes, by finite differences. Changes that gained apart are made together, so a
// search takes several steps in the time that it waits for one result.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "emitters/neighbours.h"

namespace landrace {

class GeneGradient {
 public:
  struct Sum {
    int64_t centre = 0;
    Genome genome;
  };

  // `gain` is the logarithm of the second's fitness over the first's. A loss is a gain in reverse.
  void Learn(const Genome& before, const Genome& after, double gain);

  // The centre and gains that add up to the furthest lead, of those not given before. Nothing if
  // none would lead.
  std::optional<Sum> Next(const std::vector<Centre>& centres, Rng& rng);

 private:
  using Change = std::pair<Genome, Genome>;  // The genes that differ, before and after.
  struct Evidence {
    int64_t serial = 0;
    double gains = 0;
    int count = 0;

    double gain() const { return gains / count; }
  };
  using Changes = std::map<Change, Evidence>;
  using Entry = const Changes::value_type*;

  void Record(Change change, double gain);
  std::vector<Entry> GainsAt(const Genome& centre) const;

  Changes changes_;
  int64_t serials_ = 0;
  std::set<std::vector<int64_t>> given_;  // A centre's id, and then its changes' serials.
};

}  // namespace landrace
