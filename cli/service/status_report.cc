#include "cli/service/status_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "cli/shell/words.h"

namespace landrace {
namespace {

using StatusJson = nlohmann::ordered_json;

// "STATE_RUNNING" gives "running".
template <typename Status>
std::string StateWord(const Status& status) {
  const std::string name = Status::State_Name(status.state());
  return absl::AsciiStrToLower(name.substr(name.find('_') + 1));
}

StatusJson TextOrNull(const std::string& text) {
  return text.empty() ? StatusJson() : StatusJson(text);
}

int64_t EvaluationsOf(const proto::CampaignStatus& campaign) {
  int64_t evaluations = 0;
  for (const proto::TaskStatus& task : campaign.tasks()) evaluations += task.evaluations();
  return evaluations;
}

StatusJson TaskStatusJson(const proto::TaskStatus& task) {
  StatusJson best;
  if (task.best_ms() > 0) best = {{"ms", task.best_ms()}, {"speedup", task.speedup()}};
  return {{"name", task.name()},
          {"state", StateWord(task)},
          {"device", TextOrNull(task.device())},
          {"evaluations", task.evaluations()},
          {"search_seconds", task.search_seconds()},
          {"workers", task.workers()},
          {"baseline", TextOrNull(task.baseline())},
          {"best", best},
          {"failure", TextOrNull(task.failure())}};
}

StatusJson CampaignStatusJson(const proto::CampaignStatus& campaign) {
  StatusJson tasks = StatusJson::array();
  for (const proto::TaskStatus& task : campaign.tasks()) tasks.push_back(TaskStatusJson(task));
  return {{"campaign", campaign.name()},
          {"state", StateWord(campaign)},
          {"failure", TextOrNull(campaign.failure())},
          {"workers", campaign.workers()},
          {"evaluations", EvaluationsOf(campaign)},
          {"tasks", tasks}};
}

StatusJson WorkerStatusJson(const proto::WorkerStatus& worker) {
  return {{"id", worker.id()},
          {"host", worker.host()},
          {"target", TargetWord(worker.device().target())},
          {"device", worker.device().name()},
          {"card", worker.device().card()},
          {"campaign", TextOrNull(worker.campaign())},
          {"task", TextOrNull(worker.task())},
          {"leases", worker.leases()},
          {"results", worker.results()},
          {"quarantine", TextOrNull(worker.quarantine())}};
}

void PrintStatusJson(const StatusJson& json) {
  Print(json.dump(2, ' ', false, StatusJson::error_handler_t::replace) + "\n");
}

std::string TaskStatusTable(const proto::CampaignStatus& campaign) {
  std::vector<std::vector<std::string>> rows = {
      {"task", "state", "device", "workers", "evals", "seconds", "best"}};
  for (const proto::TaskStatus& task : campaign.tasks()) {
    const std::string best = task.best_ms() == 0
                                 ? task.failure().substr(0, task.failure().find('\n'))
                                 : fmt::format("{} ({:.2f}x the {})", TimeText(task.best_ms()),
                                               task.speedup(), task.baseline());
    rows.push_back({task.name(), StateWord(task), task.device(), std::to_string(task.workers()),
                    std::to_string(task.evaluations()),
                    fmt::format("{:.1f}", task.search_seconds()), best});
  }
  return TableText(rows);
}

std::string WorkersText(const proto::CoordinatorStatus& status) {
  std::map<std::string, std::pair<int, int>> by_model;  // All, and the busy.
  std::string quarantined;
  for (const proto::WorkerStatus& worker : status.workers()) {
    if (!worker.quarantine().empty()) {
      quarantined +=
          fmt::format("quarantined: {} on {}: {}\n", worker.device().name(), worker.host(),
                      worker.quarantine().substr(0, worker.quarantine().find('\n')));
      continue;
    }
    ++by_model[worker.device().name()].first;
    by_model[worker.device().name()].second += worker.leases() > 0 ? 1 : 0;
  }
  std::string text = by_model.empty() ? "no workers\n" : "";
  for (const auto& [model, counts] : by_model) {
    text +=
        fmt::format("workers with {}: {}, of which {} busy\n", model, counts.first, counts.second);
  }
  return text + quarantined;
}

const char* RoleWord(SlurmRole role) {
  return role == SlurmRole::kWorkers ? "worker" : "coordinator";
}

}  // namespace

std::string CampaignText(const proto::CampaignStatus& campaign) {
  const auto count = [&](proto::TaskStatus::State state) {
    return std::count_if(campaign.tasks().begin(), campaign.tasks().end(),
                         [&](const proto::TaskStatus& task) { return task.state() == state; });
  };
  std::string text = fmt::format("{}, {} of {} tasks done", StateWord(campaign),
                                 count(proto::TaskStatus::STATE_DONE), campaign.tasks_size());
  const int64_t failed = count(proto::TaskStatus::STATE_FAILED);
  if (failed > 0) text += fmt::format(", {} failed", failed);
  text += fmt::format(", {} evaluations", EvaluationsOf(campaign));
  if (campaign.state() == proto::CampaignStatus::STATE_RUNNING) {
    text += fmt::format(", {} worker{}", campaign.workers(), campaign.workers() == 1 ? "" : "s");
  }
  return campaign.failure().empty() ? text : text + ": " + campaign.failure();
}

void PrintStatus(const proto::CoordinatorStatus& status, const std::vector<SlurmJob>& jobs,
                 bool tasks, bool json) {
  if (json) {
    StatusJson all;
    for (const char* list : {"campaigns", "workers", "jobs"}) all[list] = StatusJson::array();
    for (const auto& one : status.campaigns()) all["campaigns"].push_back(CampaignStatusJson(one));
    for (const auto& one : status.workers()) all["workers"].push_back(WorkerStatusJson(one));
    for (const SlurmJob& job : jobs) {
      all["jobs"].push_back({{"id", job.id}, {"role", RoleWord(job.role)}, {"state", job.state}});
    }
    return PrintStatusJson(all);
  }
  std::string text = status.campaigns().empty() ? "no campaigns\n" : "";
  for (const proto::CampaignStatus& campaign : status.campaigns()) {
    text += fmt::format("{}: {}\n", campaign.name(), CampaignText(campaign));
    if (tasks) text += TaskStatusTable(campaign) + "\n";
  }
  text += WorkersText(status);
  for (const SlurmJob& job : jobs) {
    text += fmt::format("Slurm job {} ({}): {}\n", job.id, RoleWord(job.role), job.state);
  }
  Print(Printable(text));
}

void PrintCampaign(const proto::CampaignStatus& campaign, bool json) {
  if (json) return PrintStatusJson(CampaignStatusJson(campaign));
  const bool running = campaign.state() == proto::CampaignStatus::STATE_RUNNING;
  Print(Printable(campaign.name() + (running ? "" : ": " + CampaignText(campaign)) + "\n"));
}

}  // namespace landrace
