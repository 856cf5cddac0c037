// Gathers the insights near a task into the few that a prompt could use.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "knowledge/edits.h"
#include "knowledge/tips.h"

namespace landrace {

class TipShelf {
 public:
  // `relevance` is from 0 to 1. Only the best for each subject and bottleneck is kept.
  void Offer(EditedInsight edited, double relevance);
  std::vector<Tip> Tips() const;

 private:
  struct Offered {
    EditedInsight edited;
    double score = 0;
  };
  std::map<std::tuple<std::string, proto::Bottleneck, bool>, Offered> best_;
};

// How a proposal names an insight that it followed.
std::string InsightAdvice(uint64_t id);

}  // namespace landrace
