// Local search: orders the untried one-gene changes of the best kernels by what each is likely to
// gain, going by what the same change did elsewhere. Gains are logarithms of fitness ratios.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "emitters/mutations.h"

namespace landrace {

// A kernel whose neighbours are worth trying.
struct Centre {
  int64_t id = 0;
  const Genes* genes = nullptr;
  double deficit = 0;  // How far it is behind the fittest.
  Gradient gradient;
  const Leanings* leanings = nullptr;
};

struct Neighbour {
  int64_t centre = 0;  // With its genes and leanings.
  const Genes* genes = nullptr;
  const Leanings* leanings = nullptr;
  int gene = 0;
  int value = 0;
  bool follow = false;  // As in WithValue.
};

class Neighbours {
 public:
  // Credits the first gene in which the child differs, as the others follow from it.
  void Learn(const Genes& parent, const Genome& child, double gain);

  // At most `count`, best first, without those that are almost sure to lose.
  std::vector<Neighbour> Untried(const std::vector<Centre>& centres, const Descriptors& descriptors,
                                 int count, Rng& rng) const;
  // `proposed` says that it was new and legal, so that a result will come.
  void MarkTried(const Neighbour& neighbour, bool proposed);

 private:
  struct Mean {
    double sum = 0;
    int count = 0;
  };
  // From one value of a gene to another.
  struct Change {
    std::string from, to;
    Mean gain;
  };
  struct GeneRecord {
    const Change* Find(const Gene& gene, int from, int to) const;
    Change& Enter(const Gene& gene, int from, int to);

    std::vector<Change> changes;
    std::array<Mean, 2> directions;  // To earlier values, and to later ones.
  };

  void Record(const Gene& gene, int from, int to, double gain);
  static double ExpectedGain(const GeneRecord& record, const Gene& gene, int value, bool numeric,
                             const Leaning& leaning);

  std::unordered_map<std::string, GeneRecord> records_;
  // By centre and gene: a flag for each value, without and with `follow`.
  std::map<std::pair<int64_t, int>, std::vector<std::array<bool, 2>>> tried_;
};

}  // namespace landrace
