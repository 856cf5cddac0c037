#include "knowledge/knowledge_base.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "knowledge/findings.h"
#include "knowledge/ranking.h"
#include "knowledge/words.h"
#include "knowledge/workload.h"
#include "task/mistake.h"

namespace landrace {
namespace {

constexpr int kDefaultTop = 10;

// How well each entry answers a query's text.
class TextMatch {
 public:
  TextMatch(const Catalogue& catalogue, const QuerySizes& sizes, std::vector<double> meanings)
      : catalogue_(catalogue),
        query_(
            sizes.rest,
            [&](const std::string& word) { return catalogue.texts_by_term.contains(word); },
            !sizes.empty()),
        masks_(catalogue.texts.size()),
        meanings_(std::move(meanings)) {
    for (size_t bit = 0; bit < query_.terms().size(); ++bit) {
      const auto holders = catalogue.texts_by_term.find(query_.terms()[bit]);
      if (holders == catalogue.texts_by_term.end()) continue;
      for (const int holder : holders->second) masks_[holder] |= uint64_t{1} << bit;
    }
  }

  double Of(const Catalogue::Entry& entry) {
    const int situation = catalogue_.situations[entry.situation].text;
    const int technique = catalogue_.techniques[entry.technique].text;
    const uint64_t mask = masks_[situation] | masks_[technique] | masks_[entry.state_text];
    // Neighbouring entries mostly answer the same words.
    if (std::exchange(last_mask_, mask) != mask) last_coverage_ = query_.Coverage(mask);
    const double by_words = last_coverage_;
    if (meanings_.empty()) return by_words;
    const double by_meaning = std::max(meanings_[situation], meanings_[technique]);
    // An embedder hardly tells long rows from short ones, so words come first where they answer.
    return 0.7 * by_words + 0.3 * by_meaning;
  }

 private:
  const Catalogue& catalogue_;
  const WordQuery query_;
  std::vector<uint64_t> masks_;
  const std::vector<double> meanings_;
  uint64_t last_mask_ = 0;
  double last_coverage_ = query_.Coverage(0);
};

}  // namespace

absl::Status CheckQuery(const proto::QueryRequest& request) {
  std::vector<std::string> dtypes;
  for (int dtype = proto::DType_MIN + 1; dtype <= proto::DType_MAX; ++dtype) {
    dtypes.emplace_back(DTypeName(static_cast<DType>(dtype)));
  }
  if (!request.dtype().empty() && std::count(dtypes.begin(), dtypes.end(), request.dtype()) == 0) {
    return absl::InvalidArgumentError(front::Unknown("type", request.dtype(), dtypes));
  }
  if (!proto::Bottleneck_IsValid(request.bottleneck())) {
    return absl::InvalidArgumentError("the query's bottleneck is unknown to this version");
  }
  if (request.top() < 0) return absl::InvalidArgumentError("the query's `top` is negative");
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<KnowledgeBase>> KnowledgeBase::Open(
    const std::filesystem::path& folder, Embedder* embedder) {
  auto base = std::make_unique<KnowledgeBase>();
  base->embedder_ = embedder;
  LR_ASSIGN_OR_RETURN(base->records_, Records::OpenToRead(folder));
  LR_ASSIGN_OR_RETURN(base->workloads_, OpenWorkloadIndex(*base->records_));
  LR_ASSIGN_OR_RETURN(base->overlay_, Overlay::Read(*base->records_));
  LR_ASSIGN_OR_RETURN(base->catalogue_, Catalogue::Read(*base->records_, base->overlay_));
  return base;
}

// Of each situation; 0 for one that the request rules out.
std::vector<double> KnowledgeBase::Similarities(const proto::QueryRequest& request,
                                                const QuerySizes& sizes) const {
  std::vector<double> similarities(catalogue_.situations.size(), request.has_workload() ? 0 : 1);
  if (request.has_workload()) {
    for (const auto& hit :
         workloads_->Within(WorkloadVector(request.workload()), kFarthestWorkload)) {
      const auto situation = catalogue_.situation_by_id.find(hit.key);
      if (situation == catalogue_.situation_by_id.end()) continue;
      similarities[situation->second] = WorkloadSimilarity(hit.squared_distance);
    }
  }
  for (size_t i = 0; i < similarities.size(); ++i) {
    if (similarities[i] == 0) continue;
    const proto::WorkloadFacts& facts = catalogue_.situations[i].facts;
    if (!sizes.empty()) similarities[i] *= sizes.Nearness(facts);
    if (!request.dtype().empty() && facts.dtype() != request.dtype()) similarities[i] = 0;
  }
  return similarities;
}

// Of each text; empty without an embedder.
absl::StatusOr<std::vector<double>> KnowledgeBase::Meanings(const std::string& text,
                                                            proto::QueryReply& reply) {
  if (embedder_ == nullptr || text.empty() || catalogue_.texts.empty())
    return std::vector<double>();
  const auto ask = [&]() -> absl::StatusOr<std::vector<double>> {
    if (!text_vectors_) {
      LR_ASSIGN_OR_RETURN(text_vectors_,
                          TextVectors::Open(*records_, *embedder_, catalogue_.texts));
    }
    return text_vectors_->Relevance(text);
  };
  absl::StatusOr<std::vector<double>> meanings = ask();
  if (!absl::IsUnavailable(meanings.status())) return meanings;
  text_vectors_.reset();
  reply.add_warnings(std::string(meanings.status().message()) + "; searching by words alone");
  return std::vector<double>();
}

absl::StatusOr<proto::Finding> KnowledgeBase::Report(const Catalogue::Entry& entry,
                                                     const proto::QueryRequest& request) const {
  proto::Insight insight;
  const uint64_t situation = catalogue_.situations[entry.situation].id;
  LR_RETURN_IF_ERROR(
      records_->Get(RecordKey(Shelf::kInsights, {situation, entry.id}), insight).status());
  LR_ASSIGN_OR_RETURN(const auto edited, overlay_.Apply(*records_, std::move(insight)));
  if (!edited) return absl::InternalError("the catalogue lists an insight that is retired");
  return FindingOf(*records_, *edited, request.device(), request.pitfalls());
}

absl::StatusOr<proto::QueryReply> KnowledgeBase::Query(const proto::QueryRequest& request) {
  LR_RETURN_IF_ERROR(CheckQuery(request));
  proto::QueryReply reply;
  LR_ASSIGN_OR_RETURN(std::vector<double> meanings, Meanings(request.text(), reply));
  const QuerySizes sizes = ReadQuerySizes(request.text());
  TextMatch text(catalogue_, sizes, std::move(meanings));
  const std::vector<double> similarities = Similarities(request, sizes);
  const auto length_for = [&](const Catalogue::Entry& entry) {
    return request.has_workload() ? request.workload().row_length()
                                  : sizes.LengthFor(catalogue_.situations[entry.situation].facts);
  };
  std::vector<char> devices;
  for (const proto::DeviceModel& device : catalogue_.devices) {
    devices.push_back(AnswersTo(device, request.device()) ? 1 : 0);
  }

  const proto::Bottleneck bottleneck = request.bottleneck();
  std::vector<RankedInsight> best_of_technique(catalogue_.techniques.size());
  for (int i = 0; i < std::ssize(catalogue_.entries); ++i) {
    const Catalogue::Entry& entry = catalogue_.entries[i];
    if (similarities[entry.situation] == 0) continue;
    if (bottleneck != proto::BOTTLENECK_UNSPECIFIED && bottleneck != entry.bottleneck) continue;
    const double relevance = text.Of(entry);
    if (relevance == 0) continue;
    if (overlay_.Touches(entry.id) && !overlay_.Admits(entry.id, length_for(entry))) continue;
    Tally tally;
    for (int k = entry.first_tally; k < entry.end_tally; ++k) {
      if (devices[catalogue_.tallies[k].device] != 0) tally.Add(catalogue_.tallies[k].tally);
    }
    const double score =
        QueryScore(similarities[entry.situation], relevance, Usefulness(tally, request.pitfalls()));
    const RankedInsight ranked{score, entry.id, entry.technique,
                               catalogue_.techniques[entry.technique].subject, i};
    if (ranked.Beats(best_of_technique[entry.technique]))
      best_of_technique[entry.technique] = ranked;
  }
  for (const RankedInsight& best :
       BestInsights(best_of_technique, request.top() > 0 ? request.top() : kDefaultTop)) {
    const Catalogue::Entry& entry = catalogue_.entries[best.entry];
    LR_ASSIGN_OR_RETURN(*reply.add_insights(), Report(entry, request));
    reply.mutable_insights()->rbegin()->set_relevance(similarities[entry.situation] *
                                                      text.Of(entry));
  }
  return reply;
}

}  // namespace landrace
