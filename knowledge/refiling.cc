#include "knowledge/refiling.h"

#include <algorithm>
#include <numeric>

#include "knowledge/workload.h"

namespace landrace {
namespace {

// The mean's one row is the batch, and all that is read is its logits and its labels.
void RefileFacts(proto::WorkloadFacts& workload) {
  constexpr int64_t kLabelBytes = 8;
  const int64_t row_bytes = workload.read_bytes() / workload.row_length() - kLabelBytes;
  workload.set_rows(workload.row_length());
  workload.set_row_length(row_bytes / ElementBytes(workload.dtype()));
  workload.set_alignment(static_cast<int>(std::gcd<int64_t>(row_bytes, 16)));
  workload.set_streams(1);
}

}  // namespace

bool IsMisfiled(const proto::WorkloadFacts& workload) {
  constexpr int64_t kLeastRowBytes = 64;
  return workload.operation() == "cross entropy" && workload.rows() == 1 &&
         workload.row_length() > 1 &&
         workload.read_bytes() / workload.row_length() > kLeastRowBytes;
}

proto::Attempt Refiled(proto::Attempt attempt) {
  RefileFacts(*attempt.mutable_workload());
  const auto first_stage = [](const std::string& line) { return line.substr(0, line.find(';')); };
  if (!attempt.technique().key().empty() &&
      first_stage(attempt.before()) == first_stage(attempt.after())) {
    attempt.mutable_technique()->clear_key();
    attempt.mutable_technique()->mutable_words()->append(", in a small stage");
    attempt.clear_reverse();
  }
  return attempt;
}

proto::SearchRecord Refiled(proto::SearchRecord search) {
  RefileFacts(*search.mutable_workload());
  const int64_t length = search.workload().row_length();
  for (proto::Recipe& recipe : *search.mutable_recipes()) {
    for (proto::StageSchedule& stage : *recipe.mutable_stages()) {
      const bool logits = std::abs(stage.row_length() - length) <= 2;
      stage.set_share(logits ? std::min(2 * stage.share(), 1.0) : 0);
    }
  }
  search.clear_samples();  // They are of the mean's stage.
  return search;
}

}  // namespace landrace
