// Visits every point of a generator's space once, depth first.
#pragma once

#include <vector>

#include "generator/genome.h"

namespace landrace {

class SpaceWalk {
 public:
  bool done() const { return done_; }

  // The genome to generate next, while not done.
  Genome Current() const;
  // Moves on, given the genes that were read for Current(), whether or not it was rejected.
  void Advance(const std::vector<Gene>& genes_read);

 private:
  struct Level {
    Gene gene;
    int offset = 0;  // From the value that it had when first met.
  };

  std::vector<Level> path_;
  bool done_ = false;
};

}  // namespace landrace
