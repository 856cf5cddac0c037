// Local search: orders the untried one-gene changes of the best kernels by what each is likely to
// gain, going by what the same change did elsewhere. Gains are logarithms of fitness ratios.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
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
  Centre centre;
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
  using Change = std::tuple<std::string, std::string, std::string>;  // Gene, from, to.

  static Change ChangeOf(const Gene& gene, int value);
  void Record(const Gene& gene, int from, int to, double gain);
  double ExpectedGain(const Gene& gene, int value, bool numeric, const Leaning& leaning) const;

  std::map<Change, Mean> changes_;
  std::map<std::pair<std::string, bool>, Mean> directions_;  // Gene, and whether to later values.
  std::set<Change> awaited_;
  std::set<std::tuple<int64_t, int, int, bool>> tried_;
};

}  // namespace landrace
