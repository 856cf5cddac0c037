#include "coordinator/sharing.h"

#include <algorithm>
#include <utility>

#include "coordinator/suitability.h"

namespace landrace {
namespace {

constexpr double kShortestTurnSeconds = 5;
constexpr double kLongestTurnSeconds = 100;

bool TaskSuits(const Campaign& campaign, int task, const proto::JoinRequest& worker) {
  const RunState& state = campaign.store().state();
  return Suits(state.settings(), state.tasks()[task], worker.device(), worker.protocol());
}

bool HasVacancy(const Site& site, const Worker& worker) {
  const int crew = static_cast<int>(site.crew.size());
  return &site != worker.site && site.model == worker.model && !site.barred.contains(worker.id) &&
         (!site.unheld.empty() || (!site.suspects.empty() && crew == 0) ||
          site.search.WantsWorker(crew)) &&
         TaskSuits(site.campaign, site.index, worker.self);
}

// With `unstaffed`, only a task that has no worker.
std::optional<Vacancy> VacancyIn(Campaign& campaign, const Roster& roster, const Worker& worker,
                                 bool unstaffed) {
  if (!campaign.status().ok()) return std::nullopt;
  const Site* best = nullptr;
  for (const auto& [index, site] : campaign.sites()) {
    const size_t most = best != nullptr ? best->crew.size() : unstaffed ? 1 : SIZE_MAX;
    if (site.crew.size() < most && HasVacancy(site, worker)) best = &site;
  }
  if ((best == nullptr || !best->crew.empty()) && campaign.MayOpen()) {
    const proto::Target target = worker.self.device().target();
    for (const int index : campaign.queued()) {
      // It would fail here, so it is left to a worker that may do better.
      const TaskState& task = campaign.store().state().tasks()[index];
      if (!task.bound() && LacksReference(task, target) && roster.HasOtherTarget(target) &&
          WantedDevice(campaign.store().state().settings(), task).target() != target) {
        continue;
      }
      if (TaskSuits(campaign, index, worker.self)) return Vacancy{&campaign, index};
    }
  }
  if (best == nullptr) return std::nullopt;
  const Site* warm = worker.warm;
  if (warm != nullptr && &warm->campaign == &campaign && warm->crew.size() == best->crew.size() &&
      HasVacancy(*warm, worker)) {
    best = warm;
  }
  return Vacancy{&campaign, best->index};
}

int CrewWithout(const Campaign& campaign, const Worker& worker) {
  return campaign.crew - (worker.site != nullptr && &worker.site->campaign == &campaign ? 1 : 0);
}

std::vector<Campaign*> NeediestFirst(std::vector<Campaign*> campaigns, const Worker& worker) {
  std::sort(campaigns.begin(), campaigns.end(), [&](const Campaign* one, const Campaign* other) {
    return std::pair(CrewWithout(*one, worker), one->served) <
           std::pair(CrewWithout(*other, worker), other->served);
  });
  return campaigns;
}

}  // namespace

std::optional<Vacancy> FindVacancy(const std::vector<Campaign*>& campaigns, const Roster& roster,
                                   const Worker& worker) {
  for (Campaign* campaign : NeediestFirst(campaigns, worker)) {
    if (auto vacancy = VacancyIn(*campaign, roster, worker, /*unstaffed=*/false)) return vacancy;
  }
  return std::nullopt;
}

std::optional<Vacancy> FindStrongerClaim(const std::vector<Campaign*>& campaigns,
                                         const Roster& roster, const Worker& worker) {
  const Site& site = *worker.site;
  if (site.search.state().stopped()) return std::nullopt;
  // Where workers do not divide evenly, campaigns take turns that are long beside a set-up.
  const double turn =
      std::clamp(10 * worker.setup_seconds, kShortestTurnSeconds, kLongestTurnSeconds);
  for (Campaign* other : NeediestFirst(campaigns, worker)) {
    if (other == &site.campaign) break;
    const bool turn_over = worker.warm == &site && roster.now() - worker.placed > turn &&
                           site.campaign.served - other->served > turn;
    if (other->crew == CrewWithout(site.campaign, worker) && !turn_over) continue;
    if (auto vacancy = VacancyIn(*other, roster, worker, /*unstaffed=*/false)) return vacancy;
  }
  if (site.crew.size() < 2) return std::nullopt;
  return VacancyIn(site.campaign, roster, worker, /*unstaffed=*/true);
}

void LimitArrears(const std::vector<Campaign*>& campaigns) {
  double most = 0;
  for (const Campaign* campaign : campaigns) most = std::max(most, campaign->served);
  for (Campaign* campaign : campaigns) {
    campaign->served = std::max(campaign->served, most - 1.25 * kLongestTurnSeconds);
  }
}

std::string WhyOfNoUse(const std::vector<Campaign*>& campaigns, const proto::JoinRequest& worker) {
  std::string reason;
  for (const Campaign* campaign : campaigns) {
    const RunState& state = campaign->store().state();
    for (int index = 0; index < std::ssize(state.tasks()); ++index) {
      const TaskState& task = state.tasks()[index];
      if (task.finished()) continue;
      if (TaskSuits(*campaign, index, worker)) return "";
      if (reason.empty()) reason = WhyUnsuited(state.settings(), task, worker.device());
    }
  }
  return reason;
}

}  // namespace landrace
