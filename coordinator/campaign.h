// A campaign: one run's tasks, of which some are being searched, with its links to the knowledge
// base and to its models.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "archive/store.h"
#include "coordinator/resuming.h"
#include "coordinator/site.h"

namespace landrace {

struct Progress {
  int task = 0;
  double search_seconds = 0;
  int workers = 0;
  int other_tasks = 0;  // That are being searched beside it.
  bool awaits_model = false;
};

struct CampaignOptions {
  std::string name;
  KnowledgeLink* knowledge = nullptr;
  LlmLink* llm = nullptr;
  const Errand* errand = nullptr;
  // Called many times a second for the first unfinished task, and once for each that finishes.
  std::function<void(const Progress&)> watch;
};

// A coordinator drives it. However it ends, another over the same store carries on from there.
class Campaign {
 public:
  // The store and the links outlive it.
  Campaign(Store& store, CampaignOptions options);
  Campaign(const Campaign&) = delete;
  Campaign& operator=(const Campaign&) = delete;

  // Once it is over, the coordinator has let go of it.
  bool over() const { return over_; }
  // OK unless it was stopped, by a caller or by trouble of its own.
  const absl::Status& status() const { return status_; }
  // Makes it end in the coordinator's next turn. OK does nothing, and the first reason counts.
  void Stop(const absl::Status& reason) { status_.Update(reason); }

  const std::string& name() const { return options_.name; }
  const Store& store() const { return store_; }
  const std::map<int, Site>& sites() const { return sites_; }
  const std::set<int>& queued() const { return queued_; }

  // The rest is for the coordinator.

  std::map<int, Site>& sites() { return sites_; }
  // Begins a queued task's search. Null if that has stopped the campaign.
  Site* Open(int index, const proto::Device& device);
  // Whether it would begin another. Only so many wait for a model with no worker.
  bool MayOpen() const;
  // After the site's search has had news.
  void Advance(Site& site);
  // For a site with no workers or leases, whether or not its task is finished.
  void Close(Site& site);
  // Makes its log durable.
  absl::Status Commit();
  // Serves the links, many times a second.
  void Tend();
  // Becomes over, if it has no site and nothing more to do.
  bool Conclude();

  int crew = 0;       // Workers at its sites.
  double served = 0;  // Their seconds, for fair shares.

 private:
  absl::Status TendModels();
  void TendBestFile(Site& site);

  Store& store_;
  const CampaignOptions options_;
  std::set<int> queued_;
  std::map<int, Site> sites_;
  absl::Status status_;
  bool over_ = false;
  std::chrono::steady_clock::time_point next_best_file_;
};

}  // namespace landrace
