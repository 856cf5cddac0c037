#include "dashboard/insight_reader.h"

#include <charconv>

#include "knowledge/findings.h"
#include "knowledge/folder.h"
#include "knowledge/lessons.h"
#include "knowledge/tip_shelf.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

constexpr int kHelpfulShown = 8, kPitfallsShown = 4;
constexpr std::chrono::seconds kKnowledgeRest(10);

uint64_t NumberOfAdvice(const std::string& id) {
  uint64_t number = 0;
  std::from_chars(id.data() + (id.find(':') + 1), id.data() + id.size(), number, 16);
  return number;
}

bool NamesRecipe(const std::string& id) {
  proto::Recipe recipe;
  recipe.set_attempt(NumberOfAdvice(id));
  return id == RecipeAdvice(recipe);
}

}  // namespace

bool IsAdviceId(const std::string& text) {
  return NamesRecipe(text) || text == InsightAdvice(NumberOfAdvice(text));
}

absl::Status InsightReader::CatchUp() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return absl::OkStatus();
  std::error_code ignored;
  if (!std::filesystem::exists(folder_, ignored)) {
    return absl::NotFoundError(folder_.string() + " is not on this machine");
  }
  LR_RETURN_IF_ERROR(CheckKnowledgeIsThere(folder_));
  const std::string stamp = Records::Stamp(folder_);
  if (base_ == nullptr || stamp != stamp_) {
    LR_ASSIGN_OR_RETURN(records_, Records::OpenToRead(folder_));
    LR_ASSIGN_OR_RETURN(overlay_, Overlay::Read(*records_));
    LR_ASSIGN_OR_RETURN(base_, KnowledgeBase::Open(folder_, /*embedder=*/nullptr));
    keys_.clear();
    stamp_ = stamp;
  }
  next_look_ = now + kKnowledgeRest;
  return absl::OkStatus();
}

absl::StatusOr<KnownOfTask> InsightReader::About(const Task& task, const std::string& device) {
  LR_RETURN_IF_ERROR(CatchUp());
  proto::QueryRequest request;
  *request.mutable_workload() = DescribeWorkload(task);
  KnownOfTask known;
  for (const std::string& model : {device, std::string()}) {
    known.same_device = !model.empty();
    request.set_device(model);
    request.set_pitfalls(false);
    request.set_top(kHelpfulShown);
    LR_ASSIGN_OR_RETURN(known.helped, base_->Query(request));
    request.set_pitfalls(true);
    request.set_top(kPitfallsShown);
    LR_ASSIGN_OR_RETURN(known.pitfalls, base_->Query(request));
    if (known.helped.insights_size() + known.pitfalls.insights_size() > 0) break;
  }
  return known;
}

absl::StatusOr<std::optional<proto::Finding>> InsightReader::FindInsight(uint64_t id) {
  if (keys_.empty()) {
    LR_RETURN_IF_ERROR(records_->Scan(RecordKey(Shelf::kInsights),
                                      [&](std::string_view key, std::string_view /*value*/) {
                                        keys_[LastIdOf(key)] = key;
                                        return absl::OkStatus();
                                      }));
  }
  if (!keys_.contains(id)) return std::nullopt;
  proto::Insight insight;
  LR_RETURN_IF_ERROR(records_->Get(keys_[id], insight).status());
  LR_ASSIGN_OR_RETURN(const auto edited, overlay_.Apply(*records_, std::move(insight)));
  if (!edited) return std::nullopt;
  return FindingOf(*records_, *edited, /*device=*/"", /*pitfall=*/false);
}

absl::StatusOr<FollowedAdvice> InsightReader::Find(const std::string& id) {
  LR_RETURN_IF_ERROR(CatchUp());
  FollowedAdvice advice;
  if (!NamesRecipe(id)) {
    LR_ASSIGN_OR_RETURN(advice.insight, FindInsight(NumberOfAdvice(id)));
    return advice;
  }
  proto::Attempt attempt;
  LR_ASSIGN_OR_RETURN(const bool found,
                      records_->Get(RecordKey(Shelf::kAttempts, {NumberOfAdvice(id)}), attempt));
  if (found) advice.recipe = std::move(attempt);
  return advice;
}

}  // namespace landrace
