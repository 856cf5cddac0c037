// What the knowledge base predicted for a search, beside what the search measured.
#pragma once

#include <string>
#include <vector>

#include "knowledge/edits.h"
#include "knowledge/insights.h"
#include "knowledge/lessons.h"

namespace landrace {

struct ReviewedInsight {
  EditedInsight edited;
  Tally predicted;  // Its attempts in all other searches.
  Tally measured;   // This search's attempts at its technique.
  // A few of those, the best and the worst first.
  std::vector<proto::Attempt> attempts;
};

struct KnowledgeReview {
  proto::WorkloadFacts workload;
  std::string device;
  std::vector<ReviewedInsight> insights;  // Those most worth a second look come first.
};

// The lessons are one search's, and the records have taken them in.
absl::StatusOr<KnowledgeReview> ReviewSearch(const Records& records, const Lessons& lessons);

}  // namespace landrace
