#include "workers/tools/counters.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <sstream>
#include <vector>

namespace landrace {
namespace {

constexpr const char* kTimeMetric = "gpu__time_duration.sum";
constexpr const char* kDramMetric = "dram__throughput.avg.pct_of_peak_sustained_elapsed";
constexpr const char* kSmMetric = "sm__throughput.avg.pct_of_peak_sustained_elapsed";
constexpr const char* kOccupancyMetric = "sm__warps_active.avg.pct_of_peak_sustained_active";
constexpr const char* kDramBytesMetric = "dram__bytes.sum";
constexpr const char* kL2HitMetric = "lts__t_sector_hit_rate.pct";
constexpr const char* kConflictsMetric = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum";
constexpr const char* kWavefrontsMetric = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum";
constexpr const char* kLanesMetric = "smsp__thread_inst_executed_per_inst_executed.ratio";

constexpr std::array kAccessKinds = {"ld", "st"};
constexpr std::array kFloatOperations = {"fadd", "fmul", "ffma", "dadd", "dmul", "dfma"};
constexpr std::array kStallReasons = {"long_scoreboard", "short_scoreboard",   "barrier",    "wait",
                                      "mio_throttle",    "math_pipe_throttle", "lg_throttle"};

std::string SectorsMetric(const char* space, const char* kind) {
  return fmt::format("l1tex__t_sectors_pipe_lsu_mem_{}_op_{}.sum", space, kind);
}
std::string SectorUseMetric(const char* kind) {
  return fmt::format("smsp__sass_average_data_bytes_per_sector_mem_global_op_{}.pct", kind);
}
std::string OperationMetric(const char* operation) {
  return fmt::format("smsp__sass_thread_inst_executed_op_{}_pred_on.sum", operation);
}
std::string StallMetric(const char* reason) {
  return fmt::format("smsp__average_warps_issue_stalled_{}_per_issue_active.ratio", reason);
}

// ncu quotes every field.
std::vector<std::string> QuotedFields(const std::string& line) {
  std::vector<std::string> fields;
  for (size_t start = 1; start < line.size();) {
    const size_t end = std::min(line.find("\",\"", start), line.rfind('"'));
    fields.push_back(line.substr(start, end - start));
    if (end < start) break;
    start = end + 3;
  }
  return fields;
}

using LaunchMetrics = std::map<std::string, double>;

// In the order of the launches. Metrics with no number are left out.
std::vector<LaunchMetrics> ReadLaunchMetrics(const std::string& report) {
  std::map<int, LaunchMetrics> by_launch;
  std::vector<std::string> columns;
  std::istringstream lines(report);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('"')) continue;
    const std::vector<std::string> fields = QuotedFields(line);
    if (line.starts_with("\"ID\"")) columns = fields;
    const auto field = [&](const char* name) {
      const size_t column = std::find(columns.begin(), columns.end(), name) - columns.begin();
      return column < std::min(columns.size(), fields.size()) ? fields[column] : std::string();
    };
    std::string digits = field("Metric Value");
    std::erase(digits, ',');
    double value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc() &&
        std::isfinite(value)) {
      by_launch[std::strtol(field("ID").c_str(), nullptr, 10)][field("Metric Name")] = value;
    }
  }
  std::vector<LaunchMetrics> launches;
  for (auto& launch : by_launch) launches.push_back(std::move(launch.second));
  return launches;
}

class PlanMetrics {
 public:
  explicit PlanMetrics(std::vector<LaunchMetrics> launches) : launches_(std::move(launches)) {}

  // Of `metric`, or of its product with `weight`.
  double Sum(const std::string& metric, const std::string& weight = "") const {
    double sum = 0;
    for (const LaunchMetrics& launch : launches_) {
      if (!launch.contains(metric) || !(weight.empty() || launch.contains(weight))) continue;
      sum += launch.at(metric) * (weight.empty() ? 1 : launch.at(weight));
    }
    return sum;
  }
  double MeanOverTime(const std::string& metric) const {
    return Sum(metric, kTimeMetric) / Sum(kTimeMetric);
  }

 private:
  std::vector<LaunchMetrics> launches_;
};

// Metrics from different passes can give a little more than the whole.
double CounterShare(double part, double whole) {
  return whole > 0 ? std::clamp(part / whole, 0.0, 1.0) : 0;
}

void AddAccessCounters(const PlanMetrics& metrics, proto::Counters& counters) {
  double global = 0;
  double local = 0;
  double used = 0;
  for (const char* kind : kAccessKinds) {
    global += metrics.Sum(SectorsMetric("global", kind));
    local += metrics.Sum(SectorsMetric("local", kind));
    used += metrics.Sum(SectorUseMetric(kind), SectorsMetric("global", kind)) / 100;
  }
  // A kernel that moves its data by bulk copies alone wastes no sector.
  counters.set_coalesced_share(global > 0 ? CounterShare(used, global) : 1);
  counters.set_local_share(CounterShare(local, local + global));
  counters.set_bank_conflict_share(
      CounterShare(metrics.Sum(kConflictsMetric), metrics.Sum(kWavefrontsMetric)));
}

void AddInstructionCounters(const PlanMetrics& metrics, proto::Counters& counters) {
  for (const char* operation : kFloatOperations) {
    const int flops = std::string_view(operation).ends_with("fma") ? 2 : 1;
    counters.set_flops(counters.flops() + flops * metrics.Sum(OperationMetric(operation)));
  }
  double longest = 0;
  for (const char* reason : kStallReasons) {
    const double stall = metrics.MeanOverTime(StallMetric(reason));
    if (stall > longest) counters.set_top_stall(reason);
    longest = std::max(longest, stall);
  }
}

}  // namespace

std::string CounterMetrics() {
  std::vector<std::string> metrics = {kTimeMetric,      kDramMetric,       kSmMetric,
                                      kOccupancyMetric, kDramBytesMetric,  kL2HitMetric,
                                      kConflictsMetric, kWavefrontsMetric, kLanesMetric};
  for (const char* kind : kAccessKinds) {
    metrics.insert(metrics.end(), {SectorsMetric("global", kind), SectorsMetric("local", kind),
                                   SectorUseMetric(kind)});
  }
  for (const char* operation : kFloatOperations) metrics.push_back(OperationMetric(operation));
  for (const char* reason : kStallReasons) metrics.push_back(StallMetric(reason));
  return fmt::format("{}", fmt::join(metrics, ","));
}

absl::StatusOr<proto::Counters> ReadCounters(const std::string& report, int launches) {
  constexpr std::string_view kError = "==ERROR== ";
  if (const size_t at = report.find(kError); at != std::string::npos) {
    const size_t start = at + kError.size();
    return absl::FailedPreconditionError(report.substr(start, report.find('\n', start) - start));
  }
  std::vector<LaunchMetrics> found = ReadLaunchMetrics(report);
  if (std::ssize(found) < launches) {
    return absl::DataLossError(
        fmt::format("it reported on {} of {} launches", found.size(), launches));
  }
  const PlanMetrics metrics({found.end() - launches, found.end()});
  if (metrics.Sum(kTimeMetric) <= 0) return absl::DataLossError("it reported no times");
  proto::Counters counters;
  counters.set_dram_share(CounterShare(metrics.MeanOverTime(kDramMetric), 100));
  counters.set_sm_share(CounterShare(metrics.MeanOverTime(kSmMetric), 100));
  counters.set_achieved_occupancy(CounterShare(metrics.MeanOverTime(kOccupancyMetric), 100));
  counters.set_dram_bytes(metrics.Sum(kDramBytesMetric));
  counters.set_l2_hit_share(CounterShare(metrics.MeanOverTime(kL2HitMetric), 100));
  counters.set_active_lane_share(CounterShare(metrics.MeanOverTime(kLanesMetric), 32));
  AddAccessCounters(metrics, counters);
  AddInstructionCounters(metrics, counters);
  return counters;
}

}  // namespace landrace
