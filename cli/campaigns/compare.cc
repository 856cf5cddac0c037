#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "archive/content_hash.h"
#include "archive/fitness.h"
#include "cli/campaigns/campaign_commands.h"
#include "cli/campaigns/origin.h"
#include "cli/campaigns/trajectory.h"
#include "cli/reports/provenance.h"
#include "cli/shell/words.h"

namespace landrace {
namespace {

struct Contestant {
  const Store* store = nullptr;
  size_t run = 0;
  size_t task = 0;
  std::vector<Milestone> milestones;

  const TaskState& state() const { return store->state().tasks()[task]; }

  // The finals' if there is one, and otherwise the search's. Empty without a best kernel.
  const proto::Measurement& best() const {
    const proto::Candidate* best = state().Best();
    if (best == nullptr) return proto::Measurement::default_instance();
    return best->has_confirmation() ? best->confirmation() : best->search();
  }

  double speedup(const Yardstick& yardstick) const {
    if (yardstick.baseline_ms == 0 || Fitness(best()) == 0) return Fitness(best());
    return yardstick.baseline_ms / best().timing().ms();
  }

  Milestone After(int64_t evaluations) const {
    Milestone reached;
    for (const Milestone& milestone : milestones) {
      if (milestone.evaluations <= evaluations) reached = milestone;
    }
    return reached;
  }
};

// One task at one size on one device model, in each run that has it. Nothing else is comparable.
struct Contest {
  std::vector<Contestant> contestants;
  Yardstick yardstick;
  std::string baseline;

  const TaskState& first() const { return contestants[0].state(); }
  double Coverage(const Milestone& milestone) const {
    return milestone.cells / std::pow(kAxisLevels, yardstick.descriptors.rank());
  }
};

// The first run's grid serves for all, as does its baseline's time if they have other baselines.
void ChooseYardstick(Contest& contest) {
  contest.yardstick.descriptors = contest.first().archive().descriptors();
  contest.baseline = contest.first().binding().baseline();
  const uint64_t anchor = SourceHash(contest.first().binding().anchor());
  if (std::all_of(contest.contestants.begin(), contest.contestants.end(), [&](const auto& other) {
        return SourceHash(other.state().binding().anchor()) == anchor;
      })) {
    return;
  }
  for (const Contestant& contestant : contest.contestants) {
    contest.yardstick.baseline_ms = contestant.best().anchor().ms();
    contest.baseline = contestant.state().binding().baseline();
    if (contest.yardstick.baseline_ms > 0) return;
  }
}

absl::StatusOr<std::vector<Contest>> HoldContests(const std::vector<std::unique_ptr<Store>>& runs) {
  std::vector<Contest> contests;
  std::map<std::tuple<uint64_t, proto::Target, std::string>, size_t> places;
  std::vector<std::vector<Yardstick>> yardsticks;
  for (size_t run = 0; run < runs.size(); ++run) {
    const std::vector<TaskState>& tasks = runs[run]->state().tasks();
    yardsticks.emplace_back(tasks.size());
    for (size_t task = 0; task < tasks.size(); ++task) {
      const proto::Device& device = tasks[task].binding().device();
      const uint64_t work = ContentHash(MeasuredPartOf(tasks[task].definition().task()));
      const auto [place, fresh] =
          places.try_emplace({work, device.target(), device.name()}, contests.size());
      if (fresh) contests.emplace_back();
      contests[place->second].contestants.push_back({runs[run].get(), run, task});
    }
  }
  for (Contest& contest : contests) {
    ChooseYardstick(contest);
    for (const Contestant& one : contest.contestants)
      yardsticks[one.run][one.task] = contest.yardstick;
  }
  std::vector<std::vector<std::vector<Milestone>>> trajectories;
  for (size_t run = 0; run < runs.size(); ++run) {
    LR_ASSIGN_OR_RETURN(trajectories.emplace_back(), ReadTrajectories(*runs[run], yardsticks[run]));
  }
  for (Contest& contest : contests) {
    for (Contestant& one : contest.contestants) one.milestones = trajectories[one.run][one.task];
  }
  return contests;
}

std::map<std::string, int64_t> DimsOfContest(const Contest& contest) {
  std::map<std::string, int64_t> dims;
  for (const proto::Dim& dim : contest.first().definition().task().dims()) {
    dims[dim.name()] = dim.extent().size();
  }
  return dims;
}

nlohmann::ordered_json IfAboveZero(double value) {
  return value > 0 ? nlohmann::ordered_json(value) : nlohmann::ordered_json();
}

nlohmann::ordered_json MilestoneJson(const Contest& contest, const Milestone& milestone) {
  return {{"evaluations", milestone.evaluations},
          {"search_seconds", milestone.search_seconds},
          {"device_seconds", milestone.device_seconds},
          {"usd", milestone.usd},
          {"tokens", milestone.tokens},
          {"unpriced_calls", milestone.unpriced_calls},
          {"best_ms", IfAboveZero(milestone.best_ms)},
          {"cells", milestone.cells},
          {"coverage", contest.Coverage(milestone)},
          {"qd_score", milestone.qd_score}};
}

nlohmann::ordered_json ContestJson(const Contest& contest) {
  nlohmann::ordered_json json;
  json["name"] = contest.first().definition().task().name();
  json["dims"] = DimsOfContest(contest);
  json["device"] = json["baseline"] = nullptr;
  if (contest.first().bound()) {
    json["device"] = contest.first().binding().device().name();
    json["baseline"] = contest.baseline;
  }
  for (const Axis& axis : contest.yardstick.descriptors.axes()) json["axes"].push_back(axis.name);
  for (const Contestant& one : contest.contestants) {
    nlohmann::ordered_json& run = json["runs"].emplace_back();
    run["folder"] = std::filesystem::absolute(one.store->folder()).string();
    run["driver"] = one.state().binding().device().driver();
    run["finished"] = one.state().finished();
    run.update(MilestoneJson(contest, one.milestones.back()));
    run["best_ms"] = IfAboveZero(one.best().timing().ms());
    run["speedup"] = IfAboveZero(one.speedup(contest.yardstick));
    for (const Milestone& milestone : one.milestones) {
      run["curve"].push_back(MilestoneJson(contest, milestone));
    }
  }
  return json;
}

std::string ComparisonJson(const std::vector<std::unique_ptr<Store>>& runs,
                           const std::vector<Contest>& contests) {
  nlohmann::ordered_json json;
  for (const auto& store : runs) {
    nlohmann::ordered_json& run = json["runs"].emplace_back();
    run["folder"] = std::filesystem::absolute(store->folder()).string();
    run["version"] = store->state().settings().version();
    run["seed"] = store->state().settings().seed();
    run.update(nlohmann::ordered_json::parse(ProvenanceJson(*store)));
  }
  json["tasks"] = nlohmann::ordered_json::array();
  for (const Contest& contest : contests) json["tasks"].push_back(ContestJson(contest));
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

std::string TimeOrDash(double ms) { return ms > 0 ? TimeText(ms) : "-"; }

std::string ContestHeading(const Contest& contest) {
  std::string dims;
  for (const auto& [name, size] : DimsOfContest(contest)) {
    dims += fmt::format("{}{}={}", dims.empty() ? " (" : ", ", name, size);
  }
  const std::string name =
      contest.first().definition().task().name() + dims + (dims.empty() ? "" : ")");
  if (!contest.first().bound()) return name + ", not begun\n";
  return fmt::format("{} on {}, against the {}\n", name, contest.first().binding().device().name(),
                     contest.baseline);
}

// Each run at its end, and then all of them at equal numbers of evaluations.
std::string ContestText(const Contest& contest) {
  std::vector<std::vector<std::string>> ends = {{"run", "evaluations", "best", "speed-up", "cells",
                                                 "coverage", "QD score", "search", "device",
                                                 "tokens", "cost"}};
  std::vector<std::vector<std::string>> steps = {{"best, cells, QD score after"}};
  int64_t fewest = contest.contestants[0].milestones.back().evaluations;
  for (const Contestant& one : contest.contestants) {
    const Milestone& end = one.milestones.back();
    const double speedup = one.speedup(contest.yardstick);
    fewest = std::min(fewest, end.evaluations);
    ends.push_back(
        {one.store->folder().string(), std::to_string(end.evaluations),
         TimeOrDash(one.best().timing().ms()), speedup > 0 ? fmt::format("{:.2f}x", speedup) : "-",
         std::to_string(end.cells), fmt::format("{:.1f}%", 100 * contest.Coverage(end)),
         fmt::format("{:.2f}", end.qd_score), fmt::format("{:.1f} s", end.search_seconds),
         fmt::format("{:.1f} s", end.device_seconds), std::to_string(end.tokens),
         fmt::format("${:.2f}{}", end.usd, end.unpriced_calls > 0 ? " + unpriced" : "")});
    steps.push_back({one.store->folder().string()});
  }
  for (const int64_t count : std::set<int64_t>{fewest / 4, fewest / 2, fewest}) {
    if (count == 0) continue;
    steps[0].push_back(fmt::format("{} evaluation{}", count, count == 1 ? "" : "s"));
    for (size_t i = 0; i < contest.contestants.size(); ++i) {
      const Milestone at = contest.contestants[i].After(count);
      steps[i + 1].push_back(
          fmt::format("{}, {}, {:.2f}", TimeOrDash(at.best_ms), at.cells, at.qd_score));
    }
  }
  return ContestHeading(contest) + TableText(ends) + (fewest > 0 ? TableText(steps) : "");
}

}  // namespace

Exit CompareCommand(const Invocation& invocation) {
  std::vector<std::unique_ptr<Store>> runs;
  for (const std::string& folder : invocation.campaign.folders) {
    LR_ASSIGN_OR_RETURN(runs.emplace_back(), Store::OpenToRead(folder));
  }
  LR_ASSIGN_OR_RETURN(const std::vector<Contest> contests, HoldContests(runs));
  if (invocation.report.json) {
    Print(ComparisonJson(runs, contests));
    return kExitDone;
  }
  std::string text;
  for (const Contest& contest : contests) text += (text.empty() ? "" : "\n") + ContestText(contest);
  if (runs.size() > 1 && std::any_of(contests.begin(), contests.end(), [&](const Contest& contest) {
        return contest.contestants.size() < runs.size();
      })) {
    text += "\nRuns share a table only for the same task and sizes on the same device model.\n";
  }
  Print(Printable(text));
  return kExitDone;
}

}  // namespace landrace
