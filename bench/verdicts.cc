// How often a comparison with the baseline is wrong: a kernel against itself, and against a copy
// that was made 3% slower. Each comparison takes the path of a winner's confirmation.
//
// usage: verdicts_bench OUT.json [--resident] [--divide N]
//   --resident   compare in one process, as finalists are, which is quicker
//   --divide N   make a Nth of the comparisons
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "task/files/task_file.h"
#include "workers/station.h"

namespace landrace {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSelfComparisons = 200;
constexpr int kGainComparisons = 100;
// Just under 3%, so that an error in the calibration does not make the test easier.
constexpr double kGain = 0.028;

struct Case {
  const char* name;
  int blocks;  // Of 1024 floats.
  int rounds;  // Of arithmetic for each thread.
  bool resident_only;
};

// The first is the one that the targets are held to.
constexpr std::array<Case, 3> kCases = {{{"memory-bound", 16384, 0, false},
                                         {"short", 2048, 0, true},
                                         {"compute-bound", 4096, 512, true}}};

// Blocks beyond the task's own do the same work on scratch, which makes the kernel slower.
constexpr std::string_view kBody = R"(
  const size_t at = THREAD, own = n / 4;
  float4 v = x[at < own ? at : own - 1];
  float spin = v.x;
  for (int round = 0; round < rounds; ++round) spin = spin * 0.5f + v.y;
  if (spin == 1e30f) v.x = 0;
  v.x *= 2, v.y *= 2, v.z *= 2, v.w *= 2;
  if (at < own) y[at] = v; else spare[at - own] = v;
})";

proto::Kernel ScaleKernel(proto::Target target, int extra_blocks) {
  const std::string_view head =
      target == proto::TARGET_CUDA
          ? "#define THREAD (blockIdx.x * 256 + threadIdx.x)\n"
            "extern \"C\" __global__ void scale(const float4* x, float4* y, float4* spare) {"
          : "#define THREAD get_global_id(0)\n"
            "kernel void scale(global const float4* x, global float4* y, global float4* spare) {";
  proto::Kernel kernel;
  kernel.set_target(target);
  kernel.set_source(fmt::format(
      "/* landrace\nscratch: {{spare: \"f32[n]\"}}\nlaunch:\n"
      "  - {{kernel: scale, grid: [n / 1024 + {}], block: [256], args: [x, y, spare]}}\n"
      "*/\n{}{}\n",
      extra_blocks, head, kBody));
  return kernel;
}

double MedianSpeedup(std::vector<proto::Result> results) {
  std::sort(results.begin(), results.end(), [](const auto& a, const auto& b) {
    return a.comparison().speedup() < b.comparison().speedup();
  });
  return results[results.size() / 2].comparison().speedup();
}

Json Tally(const std::vector<proto::Result>& results) {
  int faster = 0;
  int throttled = 0;
  double least = INFINITY;
  double most = 0;
  for (const proto::Result& result : results) {
    faster += result.comparison().faster() ? 1 : 0;
    throttled += result.timing().throttled();
    least = std::min(least, result.comparison().speedup());
    most = std::max(most, result.comparison().speedup());
  }
  return {{"comparisons", results.size()},  {"called_faster", faster},
          {"ms", results[0].timing().ms()}, {"median_speedup", MedianSpeedup(results)},
          {"least_speedup", least},         {"most_speedup", most},
          {"throttled_samples", throttled}};
}

class Contest {
 public:
  Contest(Station& station, Task task) : station_(station), task_(std::move(task)) {}

  absl::StatusOr<std::vector<proto::Result>> Repeat(int extra_blocks, proto::Purpose purpose,
                                                    int count) {
    const proto::Target target = station_.device().target();
    const Workload workload{.key = fmt::format("{} {}", task_.name, extra_blocks),
                            .task = task_,
                            .anchor = ScaleKernel(target, extra_blocks)};
    LR_ASSIGN_OR_RETURN(const Compiled compiled,
                        station_.Compile(task_, ScaleKernel(target, 0), nullptr));
    proto::Request request;
    request.set_purpose(purpose);
    request.set_no_sanitizer(true);
    std::vector<proto::Result> results(count);
    for (proto::Result& result : results) {
      request.set_seed(++seed_);
      LR_ASSIGN_OR_RETURN(result, station_.Evaluate(workload, compiled, request));
      if (result.verdict() != proto::VERDICT_CORRECT) return absl::InternalError(result.reason());
    }
    return results;
  }

  // The extra blocks that cost kGain, by bisection on measurements that count for nothing else.
  absl::StatusOr<int> Calibrate(int blocks) {
    int low = 0;
    int high = blocks / 4;
    for (int step = 0; step < 7 && high - low > 1; ++step) {
      const int middle = (low + high) / 2;
      LR_ASSIGN_OR_RETURN(const auto results, Repeat(middle, proto::PURPOSE_COMPARE, 3));
      (MedianSpeedup(results) > 1 + kGain ? high : low) = middle;
    }
    return low;
  }

 private:
  Station& station_;
  Task task_;
  uint64_t seed_ = 0;
};

absl::StatusOr<Json> MeasureCase(Station& station, const Case& measured, bool resident,
                                 int divide) {
  LR_ASSIGN_OR_RETURN(Task task,
                      ParseTask(fmt::format("name: {}\ndims: {{n: {}, rounds: {}}}\n"
                                            "inputs: {{x: \"f32[n]\"}}\n"
                                            "compute: y = x * 2\noutputs: [y]\n",
                                            measured.name, measured.blocks * 1024, measured.rounds),
                                measured.name));
  Contest contest(station, std::move(task));
  resident |= measured.resident_only;
  const proto::Purpose purpose = resident ? proto::PURPOSE_COMPARE : proto::PURPOSE_CONFIRM;
  LR_ASSIGN_OR_RETURN(const auto itself, contest.Repeat(0, purpose, kSelfComparisons / divide));
  LR_ASSIGN_OR_RETURN(const int extra_blocks, contest.Calibrate(measured.blocks));
  LR_ASSIGN_OR_RETURN(const auto slower,
                      contest.Repeat(extra_blocks, purpose, kGainComparisons / divide));
  return Json{{"case", measured.name},
              {"new_process_each", !resident},
              {"against_itself", Tally(itself)},
              {"against_slower", Tally(slower)}};
}

absl::Status MeasureVerdicts(const std::vector<std::string>& words) {
  const auto flag = std::find(words.begin(), words.end(), "--divide");
  int divide = 1;
  const bool bad_count =
      flag != words.end() && (flag + 1 == words.end() || !absl::SimpleAtoi(flag[1], &divide) ||
                              divide < 1 || divide > kGainComparisons);
  if (words.empty() || words[0].starts_with("-") || bad_count) {
    return absl::InvalidArgumentError("usage: verdicts_bench OUT.json [--resident] [--divide N]");
  }
  const bool resident = std::count(words.begin(), words.end(), "--resident") > 0;
  LR_ASSIGN_OR_RETURN(const auto station, Station::Open(proto::TARGET_UNSPECIFIED, {}, nullptr));
  Json record = {{"device", station->device().name()}, {"driver", station->device().driver()}};
  for (const Case& measured : kCases) {
    LR_ASSIGN_OR_RETURN(const Json row, MeasureCase(*station, measured, resident, divide));
    fmt::print("{}\n", row.dump());
    std::fflush(stdout);
    record["cases"].push_back(row);
    if (!(std::ofstream(words[0]) << record.dump(2) << "\n")) {
      return absl::UnavailableError("cannot write " + words[0]);
    }
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace landrace

int main(int argc, char** argv) {
  absl::Status status;
  try {
    status = landrace::MeasureVerdicts({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    status = absl::InternalError(error.what());
  }
  if (!status.ok()) std::fputs((std::string(status.message()) + "\n").c_str(), stderr);
  return status.ok() ? 0 : 1;
}
