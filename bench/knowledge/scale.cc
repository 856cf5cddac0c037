// The knowledge base at scale, on MADE-UP attempts: how long it takes to open and to answer, how
// its answers compare with an exhaustive search, and its memory. See docs/knowledge.md.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "archive/draw.h"
#include "knowledge/knowledge_base.h"
#include "knowledge/learning.h"
#include "knowledge/ranking.h"
#include "knowledge/techniques.h"
#include "knowledge/words.h"
#include "knowledge/workload.h"

ABSL_FLAG(std::string, folder, "", "The knowledge base");
ABSL_FLAG(int, fill, 0, "Fill a new folder with this many made-up attempts, and measure nothing");
ABSL_FLAG(int, queries, 1000, "To time");
ABSL_FLAG(int, exact, 100, "Of those, how many to hold against an exhaustive search");

namespace landrace {
namespace {

constexpr int kAttemptsAnInsight = 10;
constexpr int kInsightsASituation = 10;
constexpr int kMadeUpDevices = 4;

using ScaleClock = std::chrono::steady_clock;

double SecondsAfter(ScaleClock::time_point start) {
  return std::chrono::duration<double>(ScaleClock::now() - start).count();
}

template <typename Value>
Value OneOf(const std::vector<Value>& values, Rng& rng) {
  return values[DrawBelow(values.size(), rng)];
}

proto::Bottleneck MadeUpBottleneck(Rng& rng) {
  return static_cast<proto::Bottleneck>(1 + DrawBelow(proto::Bottleneck_MAX, rng));
}

proto::WorkloadFacts MadeUpWorkload(Rng& rng) {
  const auto [family, operation] =
      OneOf<std::pair<std::string, std::string>>({{"normalisation", "softmax"},
                                                  {"normalisation", "layer norm"},
                                                  {"normalisation", "RMS norm"},
                                                  {"reduction", "sum"},
                                                  {"reduction", "cross entropy"},
                                                  {"reduction", "argmax"},
                                                  {"scan", "scan"},
                                                  {"window", "pooling"},
                                                  {"transpose", "transpose"},
                                                  {"elementwise", "elementwise"}},
                                                 rng);
  proto::WorkloadFacts facts;
  facts.set_family(family);
  facts.set_operation(operation);
  facts.set_dtype(OneOf<std::string>({"f32", "bf16", "f16"}, rng));
  facts.set_rows(int64_t{1} << DrawBelow(18, rng));
  facts.set_row_length((int64_t{8} << DrawBelow(18, rng)) + DrawBelow(8, rng));
  facts.set_strided(DrawChance(0.3, rng));
  facts.set_alignment(DrawChance(0.4, rng) ? 4 : 16);
  facts.set_streams(1 + DrawBelow(2, rng));
  facts.set_reductions(DrawBelow(3, rng));
  facts.set_window(1);
  facts.set_read_bytes(int64_t{1} << (20 + DrawBelow(12, rng)));
  facts.set_written_bytes(family == "reduction" ? 0 : facts.read_bytes());
  facts.set_intensity(std::exp2(DrawBelow(5, rng)));
  return facts;
}

// Half are the generator's, and half are from a large vocabulary of params.
proto::Technique MadeUpTechnique(Rng& rng) {
  const int value = 2 << DrawBelow(8, rng);
  if (DrawChance(0.5, rng)) {
    const std::string name = fmt::format("PARAM{}", DrawBelow(2000, rng));
    return ParamTechnique({{name, 1}}, {{name, value}});
  }
  proto::StageSchedule stage;
  stage.set_row_length(65536);
  stage.set_element_bytes(4);
  stage.set_loaded_bytes(4);
  return GeneTechnique(
      stage,
      OneOf<std::string>({"vector", "lanes", "cluster", "steps", "split", "rows", "turns"}, rng),
      OneOf<std::string>({"1", "1024"}, rng), std::to_string(value));
}

// Attempts that differ only in id, device and outcome, and so make one insight.
void AddMadeUpInsight(proto::Attempt attempt, Rng& rng, Lessons& lessons) {
  std::normal_distribution<double> normal;
  const double effect = 0.1 * normal(rng);
  attempt.set_before("fold along rows, 1 rows x 256 lanes x 4 steps x 4 elements, read 2 times");
  attempt.set_after("fold along rows, 1 rows x 512 lanes x 2 steps x 4 elements, cluster of 8");
  attempt.mutable_origin()->set_task("made_up");
  for (int k = 0; k < kAttemptsAnInsight; ++k) {
    proto::Attempt& added = lessons.attempts.emplace_back(attempt);
    added.set_id(rng());
    added.mutable_origin()->set_run(fmt::format("made-up-{:016x}", rng()));
    added.mutable_device()->set_name(fmt::format("made-up GPU {}", DrawBelow(kMadeUpDevices, rng)));
    const bool fails = DrawChance(0.05, rng);
    added.set_verdict(fails ? proto::VERDICT_WRONG : proto::VERDICT_CORRECT);
    if (!fails) added.set_speedup(std::exp(effect + 0.05 * normal(rng)));
  }
}

absl::Status FillWithMadeUpAttempts(const std::string& folder, int attempts) {
  constexpr size_t kAttemptsAWrite = 50000;
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToWrite(folder, std::chrono::seconds(1)));
  Rng rng(1);
  Lessons lessons;
  std::set<uint64_t> made;
  proto::Attempt attempt;
  while (std::ssize(made) < attempts / kAttemptsAnInsight) {
    if (made.size() % kInsightsASituation == 0) *attempt.mutable_workload() = MadeUpWorkload(rng);
    *attempt.mutable_technique() = MadeUpTechnique(rng);
    attempt.set_bottleneck(MadeUpBottleneck(rng));
    if (made.insert(ObservationsOf(attempt)[0].insight).second)
      AddMadeUpInsight(attempt, rng, lessons);
    if (lessons.attempts.size() < kAttemptsAWrite) continue;
    LR_RETURN_IF_ERROR(Learn(*records, std::exchange(lessons, {})).status());
  }
  return Learn(*records, lessons).status();
}

// By a workload or by a text, with one, two or three filters.
proto::QueryRequest MadeUpQuery(Rng& rng) {
  proto::QueryRequest request;
  if (DrawChance(0.5, rng)) {
    *request.mutable_workload() = MadeUpWorkload(rng);
  } else {
    request.set_text(
        OneOf<std::string>(
            {"softmax", "layernorm", "a reduction", "cumsum", "max pool", "unroll", ""}, rng) +
        OneOf<std::string>({" over long rows", " on short rows", " down columns", " odd bf16"},
                           rng));
  }
  const int filters = 1 + DrawBelow(7, rng);
  if ((filters & 1) != 0) request.set_device(fmt::format("GPU {}", DrawBelow(kMadeUpDevices, rng)));
  if ((filters & 2) != 0) request.set_bottleneck(MadeUpBottleneck(rng));
  if ((filters & 4) != 0) request.set_dtype(OneOf<std::string>({"f32", "bf16"}, rng));
  return request;
}

// One insight, read straight from its record with no index.
struct PlainInsight {
  proto::Insight record;
  std::vector<float> vector;
  std::vector<std::string> terms;
  int technique = 0;
  int subject = 0;
};

absl::StatusOr<std::vector<PlainInsight>> ReadPlainInsights(const Records& records) {
  std::vector<PlainInsight> insights;
  std::map<std::string, int> techniques;
  std::map<std::string, int> subjects;
  LR_RETURN_IF_ERROR(records.ScanAs<proto::Insight>(
      RecordKey(Shelf::kInsights), [&](const proto::Insight& record) {
        const std::string& words = record.technique().words();
        insights.push_back(
            {record, WorkloadVector(record.situation()),
             TermsOf(fmt::format("{} and {} and {}", WhenText(record),
                                 SituationKeywords(record.situation()),
                                 words.substr(0, words.find(", rather than")))),
             techniques.emplace(record.technique().key(), techniques.size()).first->second,
             subjects.emplace(record.technique().subject(), subjects.size()).first->second});
        return absl::OkStatus();
      }));
  return insights;
}

double ExactScore(const PlainInsight& insight, const proto::QueryRequest& request,
                  const std::vector<float>& asked, const WordQuery& words) {
  const proto::Insight& record = insight.record;
  if (request.bottleneck() != 0 && request.bottleneck() != record.bottleneck()) return 0;
  if (!request.dtype().empty() && request.dtype() != record.situation().dtype()) return 0;
  float distance = 0;
  for (size_t i = 0; i < asked.size() && request.has_workload(); ++i) {
    distance += (asked[i] - insight.vector[i]) * (asked[i] - insight.vector[i]);
  }
  if (distance >= kFarthestWorkload) return 0;
  uint64_t mask = 0;
  for (size_t bit = 0; bit < words.terms().size(); ++bit) {
    if (std::binary_search(insight.terms.begin(), insight.terms.end(), words.terms()[bit])) {
      mask |= uint64_t{1} << bit;
    }
  }
  Tally tally;
  for (const proto::Evidence& evidence : record.evidence()) {
    if (evidence.device().name().ends_with(request.device())) tally.Add(Tally::Of(evidence));
  }
  return QueryScore(WorkloadSimilarity(distance), words.Coverage(mask), Usefulness(tally, false));
}

std::vector<RankedInsight> ExactTopTen(const std::vector<PlainInsight>& insights,
                                       const proto::QueryRequest& request) {
  const std::vector<float> asked = WorkloadVector(request.workload());
  const WordQuery words(request.text());
  std::vector<RankedInsight> scored;
  for (const PlainInsight& insight : insights) {
    const double score = ExactScore(insight, request, asked, words);
    if (score > 0)
      scored.push_back({score, insight.record.id(), insight.technique, insight.subject});
  }
  return BestInsights(scored, 10);
}

using Answered = std::pair<proto::QueryRequest, proto::QueryReply>;

absl::Status MeasureRecall(const Records& records, const std::vector<Answered>& answers,
                           nlohmann::ordered_json& results) {
  LR_ASSIGN_OR_RETURN(const std::vector<PlainInsight> insights, ReadPlainInsights(records));
  int wanted = 0;
  int found = 0;
  for (const Answered& answer : answers) {
    const auto& given = answer.second.insights();
    for (const RankedInsight& exact : ExactTopTen(insights, answer.first)) {
      ++wanted;
      found += std::any_of(given.begin(), given.end(),
                           [&](const auto& one) { return one.id() == exact.id; })
                   ? 1
                   : 0;
    }
  }
  results["exact_answers"] = wanted;
  results["recall"] = static_cast<double>(found) / wanted;
  return absl::OkStatus();
}

absl::Status MeasureScale(const std::string& folder) {
  nlohmann::ordered_json results = {{"data", "made up"}};
  std::filesystem::remove(std::filesystem::path(folder) / "workloads.index");
  std::unique_ptr<KnowledgeBase> base;
  for (const char* figure : {"open_seconds_without_index_file", "open_seconds"}) {
    base.reset();
    const auto start = ScaleClock::now();
    LR_ASSIGN_OR_RETURN(base, KnowledgeBase::Open(folder, nullptr));
    results[figure] = SecondsAfter(start);
  }
  Rng rng(2);
  std::vector<double> ms;
  std::vector<Answered> answers;
  while (std::ssize(ms) < std::max(absl::GetFlag(FLAGS_queries), 1)) {
    const proto::QueryRequest request = MadeUpQuery(rng);
    const auto start = ScaleClock::now();
    LR_ASSIGN_OR_RETURN(const proto::QueryReply reply, base->Query(request));
    ms.push_back(1000 * SecondsAfter(start));
    if (std::ssize(answers) < absl::GetFlag(FLAGS_exact)) answers.emplace_back(request, reply);
  }
  std::sort(ms.begin(), ms.end());
  results["query_median_ms"] = ms[ms.size() / 2];
  results["query_p99_ms"] = ms[ms.size() * 99 / 100];
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  results["peak_memory_mb"] = usage.ru_maxrss / 1024;

  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToRead(folder));
  LR_ASSIGN_OR_RETURN(const proto::KnowledgeStats stats, records->Stats());
  results["attempts"] = stats.attempts();
  results["insights"] = stats.insights();
  LR_RETURN_IF_ERROR(MeasureRecall(*records, answers, results));
  fmt::print("{}\n", results.dump(1));
  return absl::OkStatus();
}

absl::Status RunScale() {
  const std::string folder = absl::GetFlag(FLAGS_folder);
  const int attempts = absl::GetFlag(FLAGS_fill);
  if (folder.empty() || (attempts > 0) == std::filesystem::exists(folder)) {
    return absl::InvalidArgumentError("give a new --folder with --fill, and then that one without");
  }
  return attempts > 0 ? FillWithMadeUpAttempts(folder, attempts) : MeasureScale(folder);
}

}  // namespace
}  // namespace landrace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = landrace::RunScale();
  if (!status.ok()) fmt::print(stderr, "{}\n", std::string(status.message()));
  return status.ok() ? 0 : 1;
}
