// Where a worker should work: campaigns get equal shares, and tasks one worker each before any gets
// two. It changes nothing.
#pragma once

#include <optional>
#include <vector>

#include "coordinator/campaign.h"
#include "coordinator/roster.h"

namespace landrace {

// A task that has work for a worker. It may still be queued.
struct Vacancy {
  Campaign* campaign = nullptr;
  int task = 0;
};

// For a worker that has nothing to do where it is.
std::optional<Vacancy> FindVacancy(const std::vector<Campaign*>& campaigns, const Roster& roster,
                                   const Worker& worker);

// For one that has: a vacancy with a claim that is worth loading other tensors for.
std::optional<Vacancy> FindStrongerClaim(const std::vector<Campaign*>& campaigns,
                                         const Roster& roster, const Worker& worker);

// Keeps a campaign that is new, or could not use its share, from saving up a long claim.
void LimitArrears(const std::vector<Campaign*>& campaigns);

// Why no unfinished task can ever use such a worker; empty if one can, or none is left.
std::string WhyOfNoUse(const std::vector<Campaign*>& campaigns, const proto::JoinRequest& worker);

}  // namespace landrace
