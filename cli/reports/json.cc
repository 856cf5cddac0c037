#include "cli/reports/json.h"

#include <nlohmann/json.hpp>

#include "archive/fitness.h"
#include "cli/reports/call_report.h"
#include "cli/reports/provenance.h"
#include "cli/shell/words.h"
#include "task/bottleneck_names.h"
#include "task/roofline.h"

namespace landrace {
namespace {

using Json = nlohmann::ordered_json;

std::string Dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <typename Value>
Json OrNull(bool present, const Value& value) {
  return present ? Json(value) : Json();
}

std::string FullPath(const std::filesystem::path& path) {
  return std::filesystem::absolute(path).string();
}

Json CellJson(const Descriptors& descriptors, std::optional<Cell> cell) {
  return cell ? Json(descriptors.Levels(*cell)) : Json();
}

Json CellJson(const TaskState& state, const proto::Candidate& candidate) {
  return CellJson(state.archive().descriptors(), state.archive().CellOf(candidate));
}

Json AxesJson(const Descriptors& descriptors) {
  Json names = Json::array();
  for (const Axis& axis : descriptors.axes()) names.push_back(axis.name);
  return names;
}

Json GenomeJson(const proto::Proposal& proposal) {
  return Genome(proposal.genome().begin(), proposal.genome().end());
}

Json ToleranceJson(const Tolerance& tolerance) {
  Json json;
  if (tolerance.l2) json["l2"] = *tolerance.l2;
  if (tolerance.element) json["element"] = *tolerance.element;
  return json;
}

void PutTiming(const proto::Timing& timing, Json& json) {
  json["ms"] = OrNull(IsTime(timing), timing.ms());
  json["low_ms"] = OrNull(IsTime(timing), timing.low_ms());
  json["high_ms"] = OrNull(IsTime(timing), timing.high_ms());
  json["bounds"] = OrNull(IsTime(timing), IntervalName(timing.samples()));
}

void PutSpeedup(const proto::Measurement& measurement, bool faster, Json& json) {
  json["speedup"] = OrNull(Fitness(measurement) > 0, Fitness(measurement));
  json["speedup_low"] = OrNull(measurement.has_comparison(), measurement.comparison().low());
  json["speedup_high"] = OrNull(measurement.has_comparison(), measurement.comparison().high());
  json["speedup_bounds"] =
      OrNull(measurement.has_comparison(), IntervalName(measurement.comparison().pairs()));
  json["faster_than_baseline"] = OrNull(Fitness(measurement) > 0, faster);
}

void PutFlags(const proto::Result& result, Json& json) {
  json["sanitizer"] = OrNull(!result.sanitizer().empty(), result.sanitizer());
  json["too_fast"] = result.too_fast();
  json["constant_task"] = result.constant_task();
}

Json CountersJson(const proto::Counters& counters) {
  return {{"dram_share", counters.dram_share()},
          {"sm_share", counters.sm_share()},
          {"achieved_occupancy", counters.achieved_occupancy()},
          {"dram_bytes", counters.dram_bytes()},
          {"l2_hit_share", counters.l2_hit_share()},
          {"coalesced_share", counters.coalesced_share()},
          {"bank_conflict_share", counters.bank_conflict_share()},
          {"active_lane_share", counters.active_lane_share()},
          {"local_share", counters.local_share()},
          {"flops", counters.flops()},
          {"top_stall", counters.top_stall()}};
}

Json ProfileJson(const proto::Features& features, const proto::Profile& profile) {
  if (profile.bottleneck() == proto::BOTTLENECK_UNSPECIFIED) return {};
  Json json;
  json["bottleneck"] = BottleneckName(profile.bottleneck());
  json["evidence"] = profile.evidence();
  json["launches"] = features.launches();
  json["registers"] = OrNull(features.registers() > 0, features.registers());
  json["spill_bytes"] = OrNull(features.registers() > 0, features.spill_bytes());
  json["shared_bytes"] = features.shared_bytes();
  json["occupancy"] = OrNull(profile.has_occupancy(), profile.occupancy());
  json["waves"] = OrNull(profile.has_waves(), profile.waves());
  json["bytes_per_second"] = profile.bytes_per_second();
  json["bandwidth_share"] = profile.bandwidth_share();
  json["flops_per_second"] = OrNull(profile.has_flops_per_second(), profile.flops_per_second());
  json["compute_share"] = OrNull(profile.has_compute_share(), profile.compute_share());
  json["counters"] = profile.has_counters() ? CountersJson(profile.counters()) : Json();
  return json;
}

Json ProfileJson(const proto::Candidate& candidate) {
  return candidate.has_search() ? ProfileJson(candidate.features(), candidate.profile()) : Json();
}

Json ParamsJson(const proto::Kernel& kernel) {
  return std::map<std::string, int64_t>(kernel.params().begin(), kernel.params().end());
}

Json BestJson(const TaskState& state, const BestKernel& best, double limit_ms) {
  Json json;
  json["id"] = best.candidate->id();
  PutTiming(best.speedup.measurement.timing(), json);
  PutSpeedup(best.speedup.measurement, best.speedup.faster, json);
  json["roofline_share"] = OrNull(limit_ms > 0, limit_ms / best.speedup.measurement.timing().ms());
  json["confirmed"] = best.confirmed;
  json["file"] = best.file ? Json(FullPath(*best.file)) : Json();
  json["schedule"] = best.proposal.schedule();
  json["genome"] = GenomeJson(best.proposal);
  json["cell"] = CellJson(state, *best.candidate);
  json["params"] = ParamsJson(best.proposal.kernel());
  json["profile"] = ProfileJson(best.candidate->features(), best.profile);
  PutFlags(best.result, json);
  json["notes"] = best.notes;
  return json;
}

Json ElitesJson(const TaskState& state) {
  Json list = Json::array();
  for (const proto::Elite& elite : state.archive().Elites()) {
    Json& json = list.emplace_back();
    json["id"] = elite.id();
    json["cell"] = CellJson(state.archive().descriptors(), elite.cell());
    json["ms"] = state.Find(elite.id())->search().timing().ms();
    json["speedup"] = elite.fitness();
    json["profile"] = ProfileJson(*state.Find(elite.id()));
  }
  return list;
}

absl::StatusOr<Json> CandidateJson(const Store& store, const TaskState& state,
                                   const proto::Candidate& candidate) {
  LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, store.ProposalOf(candidate));
  proto::Result result;
  if (candidate.verdict() != proto::VERDICT_UNSPECIFIED) {
    LR_ASSIGN_OR_RETURN(result, store.ResultAt(candidate.verdict_event()));
  }
  Json json;
  json["id"] = candidate.id();
  json["parent"] = OrNull(candidate.parent() != 0, candidate.parent());
  json["emitter"] = candidate.emitter();
  json["arm"] = candidate.arm();
  json["island"] = state.archive().IslandOf(candidate);
  json["verdict"] = VerdictWord(candidate.verdict());
  json["reason"] = result.reason();
  PutTiming(candidate.search().timing(), json);
  json["speedup"] = OrNull(candidate.has_search(), Fitness(candidate.search()));
  json["all_families"] = candidate.all_families();
  json["cell"] = CellJson(state, candidate);
  json["schedule"] = proposal.schedule();
  json["genome"] = GenomeJson(proposal);
  json["params"] = ParamsJson(proposal.kernel());
  json["profile"] = ProfileJson(candidate);
  json["compile_seconds"] = candidate.compile_seconds();
  json["device_seconds"] = candidate.device_seconds();
  return json;
}

void PutLimits(const TaskState& state, const TaskSummary& summary, Json& json) {
  const proto::Ceilings& ceilings = state.binding().device().ceilings();
  Json rates;
  rates["copy_bytes_per_second"] = ceilings.copy_bytes_per_second();
  rates["read_bytes_per_second"] = ceilings.read_bytes_per_second();
  rates["f32_flops_per_second"] = ceilings.f32_flops_per_second();
  rates["f64_flops_per_second"] =
      OrNull(ceilings.f64_flops_per_second() > 0, ceilings.f64_flops_per_second());
  json["compulsory_bytes"] = CompulsoryCost(summary.task).bytes();
  json["ceilings"] = OrNull(state.bound(), rates);
  json["roofline_ms"] = OrNull(summary.limit_ms > 0, summary.limit_ms);
}

Json PyTorchJson(const std::optional<proto::Result>& result) {
  const bool compared = result && result->verdict() != proto::VERDICT_UNSPECIFIED;
  Json json;
  json["agrees"] = compared ? Json(result->verdict() == proto::VERDICT_CORRECT) : Json();
  json["reason"] = result && !result->reason().empty() ? Json(result->reason()) : Json();
  json["peers"] = Json::array();
  if (!result) return json;
  for (const proto::Peer& peer : result->peers()) {
    Json& entry = json["peers"].emplace_back();
    entry["name"] = peer.name();
    entry["version"] = peer.version();
    PutTiming(peer.timing(), entry);
  }
  return json;
}

void PutBaselines(const TaskState& state, const TaskSummary& summary, Json& json) {
  const std::optional<BestKernel>& best = summary.best;
  json["baseline"]["name"] =
      OrNull(state.bound(), best ? best->speedup.baseline : state.binding().baseline());
  PutTiming(best ? best->speedup.measurement.anchor() : proto::Timing(), json["baseline"]);
  json["pytorch"] = summary.task.module ? PyTorchJson(summary.peers) : Json();
  if (!best) return;
  // The elites' speed-ups are over this one.
  Json& anchor = json["anchor"] = {{"name", best->over_anchor.baseline}};
  PutTiming(best->over_anchor.measurement.anchor(), anchor);
  anchor["best_ms"] = best->over_anchor.measurement.timing().ms();
  PutSpeedup(best->over_anchor.measurement, best->over_anchor.faster, anchor);
}

Json RunTimeJson(const Task& task) {
  if (!task.run_time) return {};
  const proto::RunTimeDim& dim = *task.run_time;
  return {{"name", dim.name()}, {"low", dim.low()}, {"high", dim.high()}, {"family", dim.family()}};
}

absl::StatusOr<Json> TaskJson(const Store& store, const TaskState& state, bool elites) {
  LR_ASSIGN_OR_RETURN(const TaskSummary summary, Summarize(store, state));
  const std::optional<BestKernel>& best = summary.best;
  Json json;
  json["name"] = summary.task.name;
  json["folder"] = state.definition().folder();
  json["dims"] = summary.task.dims;
  json["run_time"] = RunTimeJson(summary.task);
  json["device"] = OrNull(state.bound(), state.binding().device().name());
  json["driver"] = OrNull(state.bound(), state.binding().device().driver());
  json["card"] = OrNull(state.bound(), state.binding().device().card());
  json["target"] = OrNull(state.bound(), TargetWord(state.binding().device().target()));
  json["finished"] = state.finished();
  json["stop_reason"] = OrNull(state.stopped(), StopWord(state.stop_reason()));
  const std::string& error =
      summary.disagreement.empty() ? state.finish().failure() : summary.disagreement;
  json["error"] = OrNull(!error.empty(), error);
  json["evaluations"] = state.evaluations();
  json["search_seconds"] = state.search_seconds();
  json["distinct_binaries"] = summary.distinct_binaries;
  for (int verdict = proto::VERDICT_CORRECT; verdict <= proto::Verdict_MAX; ++verdict) {
    json["verdicts"][VerdictWord(static_cast<proto::Verdict>(verdict))] = 0;
  }
  for (const auto& [verdict, count] : summary.verdicts) {
    json["verdicts"][VerdictWord(verdict)] = count;
  }
  PutLimits(state, summary, json);
  json["tolerance"] = ToleranceJson(summary.task.tolerance);
  PutBaselines(state, summary, json);
  json["best"] = best ? BestJson(state, *best, summary.limit_ms) : Json();
  json["cells"] = state.archive().Elites().size();
  json["axes"] = AxesJson(state.archive().descriptors());
  if (elites) json["elites"] = ElitesJson(state);
  json["notes"] = summary.notes;
  if (!summary.why_no_counters.empty()) json["notes"].push_back(summary.why_no_counters);
  return json;
}

Json DeviceJson(const proto::Device& device) {
  Json json;
  json["name"] = device.name();
  json["driver"] = device.driver();
  json["is_cpu"] = device.is_cpu();
  json["compute_capability"] = OrNull(device.compute_capability() > 0, device.compute_capability());
  json["compute_units"] = device.sm_count();
  json["memory_bytes"] = device.memory_bytes();
  return json;
}

}  // namespace

absl::StatusOr<std::string> RunJson(const Store& store, bool candidates, bool elites) {
  Json json;
  json["folder"] = FullPath(store.folder());
  json["version"] = store.state().settings().version();
  json["seed"] = store.state().settings().seed();
  json.update(Json::parse(ProvenanceJson(store)));
  LR_ASSIGN_OR_RETURN(const LlmSummary llm, SummarizeLlm(store));
  if (!llm.json.empty()) json["llm"] = Json::parse(llm.json);
  json["tasks"] = Json::array();
  for (const TaskState& state : store.state().tasks()) {
    LR_ASSIGN_OR_RETURN(Json task, TaskJson(store, state, elites));
    if (candidates) {
      Json& list = task["candidates"] = Json::array();
      for (const proto::Candidate& candidate : state.candidates()) {
        if (candidate.verdict() == proto::VERDICT_UNSPECIFIED) continue;
        LR_ASSIGN_OR_RETURN(list.emplace_back(), CandidateJson(store, state, candidate));
      }
    }
    json["tasks"].push_back(std::move(task));
  }
  return Dump(json);
}

std::string EliteListJson(const TaskState& state) { return Dump(ElitesJson(state)); }

absl::StatusOr<std::string> OneCandidateJson(const Store& store, const TaskState& state,
                                             const proto::Candidate& candidate) {
  LR_ASSIGN_OR_RETURN(const Json json, CandidateJson(store, state, candidate));
  return Dump(json);
}

std::string CheckJson(const Task& task, const proto::Result& result, const std::string& baseline,
                      uint64_t seed) {
  const bool correct = result.verdict() == proto::VERDICT_CORRECT;
  const Descriptors descriptors;
  Json json;
  json["task"] = task.name;
  json["verdict"] = VerdictWord(result.verdict());
  json["reason"] = result.reason();
  PutTiming(correct ? result.timing() : proto::Timing(), json);
  json["cell"] = correct ? CellJson(descriptors, descriptors.CellOf(result.features())) : Json();
  json["axes"] = AxesJson(descriptors);
  json["baseline"] = OrNull(!baseline.empty(), Json{{"name", baseline}});
  if (!baseline.empty()) PutTiming(result.anchor(), json["baseline"]);
  PutSpeedup(MeasurementOf(result), result.comparison().faster(), json);
  json["profile"] = correct ? ProfileJson(result.features(), result.profile()) : Json();
  PutFlags(result, json);
  json["notes"] = NotesOf(result);
  json["tolerance"] = ToleranceJson(task.tolerance);
  json["seed"] = seed;
  return Dump(json);
}

std::string ExportJson(const std::string& format, const std::vector<ExportedFile>& files) {
  Json json;
  json["task"] = files[0].task;
  json["id"] = files[0].kernels[0].second;
  json["format"] = format;
  json["file"] = FullPath(files[0].file);
  for (const ExportedFile& file : files) {
    Json& entry = json["files"].emplace_back();
    entry["file"] = FullPath(file.file);
    for (const auto& [task, id] : file.kernels)
      entry["kernels"].push_back({{"task", task}, {"id", id}});
  }
  return Dump(json);
}

std::string DoctorJson(const std::vector<TargetReport>& reports) {
  Json json;
  json["version"] = LANDRACE_VERSION;
  for (const TargetReport& report : reports) {
    const bool usable = report.device.ok();
    Json& entry = json["targets"].emplace_back();
    entry["target"] = TargetWord(report.target);
    entry["usable"] = usable;
    entry["device"] = usable ? DeviceJson(*report.device) : Json();
    entry["reason"] = OrNull(!usable, std::string(report.device.status().message()));
    entry["facts"] = Json::object();
    for (const auto& [name, value] : report.facts) entry["facts"][name] = value;
  }
  return Dump(json);
}

std::string ExitJson(int exit_status) {
  Json json;
  json["exit_status"] = exit_status;
  return Dump(json);
}

std::string ErrorJson(const std::string& message, int exit_status) {
  Json json;
  json["error"] = message;
  json["exit_status"] = exit_status;
  return Dump(json);
}

}  // namespace landrace
