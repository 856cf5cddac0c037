#include "knowledge/forecast.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "knowledge/measures.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

constexpr double kSharedVariance = 0.7;  // The rest is peculiar to each task.
constexpr double kNoiseVariance = 0.05;
constexpr double kCuriosity = 0.6;

float SquaredDistance(const std::vector<float>& a, const std::vector<float>& b) {
  float sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sum;
}

// It stretches the last few percent, which are what matters. At 0, which is what is expected of a
// schedule unlike any known, a kernel is about 30% behind.
double Badness(double slowdown) {
  return std::log(std::log(std::clamp(slowdown, 1.0, 10.0)) + 0.03) + 1.3;
}

bool GeneIs(const proto::StageSchedule& stage, const char* kind, const char* value) {
  const auto gene = stage.genes().find(kind);
  return gene != stage.genes().end() && gene->second == value;
}

// Of tiled products and attention. All are 0 for any other stage.
void AddTileGenes(const proto::StageSchedule& stage, std::vector<float>& vector) {
  struct Choice {
    const char* kind;
    const char* value;
    float weight;
  };
  static constexpr auto kChoices = std::to_array<Choice>({{"tiling", "shared", 1.2F},
                                                          {"tiling", "halo", 1.2F},
                                                          {"tiling", "direct", 2},
                                                          {"engine", "fma", 2},
                                                          {"engine", "mma", 1.2F},
                                                          {"terms", "tf32", 0.8F},
                                                          {"terms", "split_bf16", 0.8F},
                                                          {"terms", "split_mixed", 0.8F},
                                                          {"terms", "split_tf32", 0.8F},
                                                          {"tma", "yes", 1},
                                                          {"producer", "yes", 0.4F},
                                                          {"overlap", "yes", 0.3F},
                                                          {"unroll", "yes", 0.4F},
                                                          {"box", "flat", 0.5F},
                                                          {"row_source", "computed", 0.7F},
                                                          {"row_source", "packed", 0.7F},
                                                          {"column_source", "computed", 0.7F},
                                                          {"column_source", "packed", 0.7F}});
  static constexpr auto kCounts =
      std::to_array<std::pair<const char*, double>>({{"tile_rows", 0.6},
                                                     {"tile_columns", 0.6},
                                                     {"tile_keys", 0.5},
                                                     {"stages", 0.5},
                                                     {"strips", 0.5},
                                                     {"depth", 0.3},
                                                     {"box", 0.2}});
  for (const auto& [kind, value, weight] : kChoices) {
    vector.push_back(GeneIs(stage, kind, value) ? weight : 0);
  }
  for (const auto& [kind, weight] : kCounts) {
    vector.push_back(static_cast<float>(weight * std::log2(CountIn(stage, kind))));
  }
}

}  // namespace

// Each weight is the distance that one choice makes, or a doubling.
std::vector<float> ScheduleVector(const proto::StageSchedule& stage) {
  std::vector<float> vector;
  const auto add = [&](double weight, double value) {
    vector.push_back(static_cast<float>(weight * value));
  };
  const auto count = [&](const char* kind) { return CountIn(stage, kind); };
  const auto is = [&](const char* kind, const char* value) { return GeneIs(stage, kind, value); };
  const bool in_rows = stage.folds() || is("form", "rows");
  const bool across = stage.folds() && stage.strided();
  const double width = count("vector");
  const double threads = in_rows ? count("rows") * count("lanes") : count("threads");
  double depth = count("steps");  // Vectors a thread.
  if (in_rows && !is("carry", "chained")) {
    depth = static_cast<double>(stage.row_length()) / (across ? 1 : width) /
            (count("cluster") * count("split") * count("lanes"));
  }
  const double thread_bytes = std::max(depth, 0.1) * width * stage.loaded_bytes() * count("lines");
  add(0.45, std::log2(width * stage.element_bytes()));
  add(0.3, std::log2(width));
  add(0.4, std::log2(threads));
  add(0.5, std::exp2(std::round(std::log2(threads))) != threads);
  add(0.2, std::log2(count("lanes")));
  add(0.3, std::log2(thread_bytes));
  add(0.3, std::log2(thread_bytes * threads));
  add(1.5, 1 - depth / std::max(std::ceil(depth), 1.0));  // Threads that idle in the last step.
  add(0.25,
      std::log2(is("residency", "registers") ? std::max(std::ceil(depth), 1.0) : count("steps")));
  add(0.3, across ? std::log2(count("rows") * width * stage.element_bytes()) : 0);
  add(0.2, std::log2(count("cluster")));
  add(0.5, count("cluster") > 1);
  add(0.5, count("split") > 1);
  add(0.25, std::log2(count("turns")));
  add(0.4, std::log2(count("lines")));
  add(0.3, std::log2(count("across")));
  add(0.25, count("occupancy") > 1);
  add(0.5, count("grid") > 1);
  add(3, stage.share());
  add(2, is("direction", across ? "along" : "across"));
  add(1, is("residency", "registers"));
  add(1, is("residency", "shared"));
  add(0.5, is("residency", "shared") && !is("loader", "async"));
  add(1, is("carry", "chained"));
  add(0.8, is("staging", "shared"));
  add(0.8, is("math", "precise"));
  add(0.35, is("statistics", "online"));
  add(0.3, is("align", "vector"));
  add(0.4, is("loads", "streaming") || is("loads", "prefetching"));
  add(0.2, is("loads", "prefetching"));
  add(0.25, is("stores", "streaming"));
  for (const char* form : {"rows", "strips", "tiles"}) add(1.2, is("form", form));
  AddTileGenes(stage, vector);
  return vector;
}

Forecast::Forecast(const proto::WorkloadFacts& workload, const std::vector<PastSearch>& past) {
  std::vector<std::vector<float>> workloads = {WorkloadVector(workload)};
  std::vector<double> trust = {1};
  for (const PastSearch& search : past) {
    workloads.push_back(WorkloadVector(search.workload));
    trust.push_back(std::sqrt(search.trust));
  }
  for (size_t a = 0; a < workloads.size(); ++a) {
    std::vector<double>& row = task_likeness_.emplace_back();
    for (size_t b = 0; b < workloads.size(); ++b) {
      const double near = std::exp(-0.2 * SquaredDistance(workloads[a], workloads[b]));
      row.push_back(a == b ? 1 : kSharedVariance * trust[a] * trust[b] * near);
    }
  }
  for (size_t search = 0; search < past.size(); ++search) {
    for (const proto::Sample& sample : past[search].samples) {
      Add({ScheduleVector(sample.stage()), search + 1});
      past_values_.push_back(Badness(sample.slowdown()));
    }
  }
}

double Forecast::Likeness(const std::vector<float>& vector, size_t task, const Point& point) const {
  return task_likeness_[task][point.task] *
         std::exp(-0.4F * std::sqrt(SquaredDistance(vector, point.vector)));
}

void Forecast::Add(Point point) {
  std::vector<double> row;
  for (size_t i = 0; i < points_.size(); ++i) {
    const double explained = std::inner_product(row.begin(), row.end(), factor_[i].begin(), 0.0);
    row.push_back((Likeness(point.vector, point.task, points_[i]) - explained) / factor_[i][i]);
  }
  const double explained = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
  row.push_back(std::sqrt(std::max(1 - explained, 0.0) + kNoiseVariance));
  factor_.push_back(std::move(row));
  points_.push_back(std::move(point));
}

void Forecast::AddOwn(std::vector<float> vector) { Add({std::move(vector), 0}); }

void Forecast::Update(const std::vector<double>& slowdowns) {
  std::vector<double> solved = past_values_;
  for (const double slowdown : slowdowns) solved.push_back(Badness(slowdown));
  for (size_t i = 0; i < solved.size(); ++i) {
    solved[i] -= std::inner_product(solved.data(), solved.data() + i, factor_[i].data(), 0.0);
    solved[i] /= factor_[i][i];
  }
  for (size_t i = solved.size(); i-- > 0;) {
    solved[i] /= factor_[i][i];
    for (size_t j = 0; j < i; ++j) solved[j] -= factor_[i][j] * solved[i];
  }
  weights_.assign(solved.begin(), solved.end());
}

double Forecast::Predict(Probe& probe) const {
  while (probe.likeness.size() < weights_.size()) {
    probe.likeness.push_back(
        static_cast<float>(Likeness(probe.vector, 0, points_[probe.likeness.size()])));
  }
  // A schedule unlike those that the task has had could be better than expected; a twin could not.
  const auto own = probe.likeness.begin() + static_cast<ptrdiff_t>(past_values_.size());
  const double nearest =
      own == probe.likeness.end() ? 0 : *std::max_element(own, probe.likeness.end());
  probe.expected =
      std::transform_reduce(weights_.begin(), weights_.end(), probe.likeness.begin(), 0.0F);
  return probe.expected - kCuriosity * std::sqrt(std::max(1 - nearest * nearest, 0.0));
}

}  // namespace landrace
