#include "cli/tune/reports.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/reports/json.h"
#include "cli/reports/report.h"
#include "cli/shell/words.h"
#include "emitters/tuning/param_space.h"
#include "task/task_proto.h"

namespace landrace::tuning {
namespace {

using ReportJson = nlohmann::ordered_json;

ReportJson NumberOrNull(const std::optional<double>& number) {
  return number ? ReportJson(*number) : ReportJson();
}

ReportJson RecordedJson(const RecordedSpace& recorded, const std::optional<Point>& point) {
  ReportJson json;
  if (!point) return json;
  for (size_t i = 0; i < point->size(); ++i) {
    const RecordedParameter& parameter = recorded.parameters[i];
    json["params"][parameter.name] = ReportJson::parse(parameter.texts[(*point)[i]]);
  }
  const RecordedResult& result = recorded.results.at(*point);
  json["ms"] = NumberOrNull(result.ms);
  json["objective"] = NumberOrNull(result.objective);
  return json;
}

int64_t FailuresIn(const RecordedSpace& recorded, const Replay& replay) {
  return std::count_if(replay.tried.begin(), replay.tried.end(),
                       [&](const Point& point) { return !recorded.results.at(point).objective; });
}

ReportJson ReplayJson(const RecordedSpace& recorded, const Replay& replay, bool candidates) {
  ReportJson json;
  json["kernel"] = recorded.kernel;
  json["device"] = recorded.device;
  json["objective"] = recorded.objective;
  json["higher_is_better"] = recorded.higher_is_better;
  json["configurations"] = recorded.results.size();
  json["cut_short"] = recorded.cut_short;
  json["seed"] = replay.seed;
  json["evaluations"] = replay.tried.size();
  json["failures"] = FailuresIn(recorded, replay);
  json["best"] = RecordedJson(recorded, replay.best);
  json["optimum"] = RecordedJson(recorded, replay.optimum);
  json["share_of_optimum"] = NumberOrNull(replay.share);
  if (!candidates) return json;
  for (const Point& point : replay.tried) {
    json["candidates"].push_back(RecordedJson(recorded, point));
  }
  return json;
}

std::string RecordedText(const RecordedSpace& recorded, const Point& point) {
  const RecordedResult& result = recorded.results.at(point);
  std::string text = "failed";
  if (result.objective && recorded.objective == "time") {
    text = TimeText(*result.objective);
  } else if (result.objective) {
    text = fmt::format("{:.5g} {}", *result.objective, recorded.objective);
    if (result.ms) text += " in " + TimeText(*result.ms);
  }
  text += " at";
  for (size_t i = 0; i < point.size(); ++i) {
    const RecordedParameter& parameter = recorded.parameters[i];
    text += fmt::format(" {}={}", parameter.name, parameter.texts[point[i]]);
  }
  return text;
}

std::string ReplayText(const RecordedSpace& recorded, const Replay& replay, bool candidates) {
  std::string text =
      fmt::format("{} on {}, as recorded\n", recorded.kernel.empty() ? "a kernel" : recorded.kernel,
                  recorded.device.empty() ? "a device" : recorded.device);
  const auto add = [&](std::string_view label, const std::string& field) {
    text += fmt::format("  {:<9} {}\n", label, field);
  };
  if (replay.best) add("best", RecordedText(recorded, *replay.best));
  if (replay.optimum) add("optimum", RecordedText(recorded, *replay.optimum));
  if (replay.share) add("reached", fmt::format("{:.1f}% of the optimum", 100 * *replay.share));
  add("search",
      fmt::format("{} of {} configurations, of which {} failed; seed {}", replay.tried.size(),
                  recorded.results.size(), FailuresIn(recorded, replay), replay.seed));
  if (recorded.objective != "time") {
    add("note", fmt::format("the objective is {}, and {} is taken to be better", recorded.objective,
                            recorded.higher_is_better ? "higher" : "lower"));
  }
  if (recorded.cut_short) add("note", "the file is cut short; its whole entries are used");
  for (size_t i = 0; candidates && i < replay.tried.size(); ++i) {
    add(std::to_string(i + 1), RecordedText(recorded, replay.tried[i]));
  }
  return Printable(text);
}

std::string JsonText(const ReportJson& json) {
  return json.dump(2, ' ', false, ReportJson::error_handler_t::replace) + "\n";
}

// A stored kernel lacks the params that it left at their defaults.
void PutEveryParam(const KernelParams& declared, ReportJson& kernel) {
  ReportJson params = ReportJson::object();
  for (const KernelParam& param : declared.params) {
    params[param.name] = kernel["params"].contains(param.name) ? kernel["params"][param.name]
                                                               : ReportJson(param.values[0]);
  }
  kernel["params"] = params;
}

absl::Status PrintTuningJson(const Store& store, const KernelParams& declared, bool candidates) {
  LR_ASSIGN_OR_RETURN(const std::string run, RunJson(store, candidates));
  ReportJson json = ReportJson::parse(run);
  ReportJson& task = json["tasks"][0];
  if (!task["best"].is_null()) PutEveryParam(declared, task["best"]);
  if (candidates) {
    for (ReportJson& candidate : task["candidates"]) PutEveryParam(declared, candidate);
  }
  json.update(ReportJson(task));
  Print(JsonText(json));
  return absl::OkStatus();
}

}  // namespace

std::string ReplayReport(const RecordedSpace& recorded, const Replay& replay,
                         const ReportFlags& flags) {
  return flags.json ? JsonText(ReplayJson(recorded, replay, flags.candidates))
                    : ReplayText(recorded, replay, flags.candidates);
}

absl::Status PrintTuningReport(const Store& store, const ReportFlags& flags) {
  const TaskState& state = store.state().tasks()[0];
  LR_ASSIGN_OR_RETURN(const Task task, FromProto(state.definition().task()));
  proto::Proposal shown;
  if (const proto::Candidate* best = state.Best() != nullptr ? state.Best() : state.Find(1)) {
    LR_ASSIGN_OR_RETURN(shown, store.ProposalOf(*best));
  }
  const KernelParams declared =
      ReadKernelParams(shown.kernel(), task, state.binding().device()).value_or(KernelParams());
  if (flags.json) return PrintTuningJson(store, declared, flags.candidates);

  LR_RETURN_IF_ERROR(PrintReport(store, flags, /*elites=*/false));
  const std::optional<Point> point = PointOf(declared, shown.kernel());
  if (state.Best() == nullptr || !point) return absl::OkStatus();
  Print(Printable(fmt::format("\nbest params: {}{}\n", ParamsText(declared, *point),
                              *point == Point(point->size()) ? " (those of the baseline)" : "")));
  return absl::OkStatus();
}

}  // namespace landrace::tuning
