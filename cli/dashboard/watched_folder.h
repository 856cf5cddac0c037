// The documents of a run that may still be growing, or of the campaigns of `serve`. It reads them
// as `show` and `status` do, so a search never waits for it.
#pragma once

#include <chrono>
#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "cli/dashboard/run_views.h"
#include "workers/fleet/access.h"

namespace landrace {

// The document "status": what the coordinator says, or null if none answers soon. Given a
// campaign's name or number, it tells nothing of the others.
std::string StatusDocument(const Route& coordinator, const std::string& campaign = "");

// Safe from any thread.
class WatchedFolder {
 public:
  // `knowledge` is the flag.
  WatchedFolder(std::filesystem::path folder, Route coordinator, Flag knowledge);

  // "site", "status", or one of RunViews.
  absl::StatusOr<std::string> Document(const std::string& campaign, const std::string& key);
  // The next request sees all that has been committed.
  void Hasten();

  // Those of a folder of `serve`, oldest first.
  static std::vector<std::string> CampaignsIn(const std::filesystem::path& folder);

 private:
  using Clock = std::chrono::steady_clock;

  // One run as it was at one moment.
  struct Reading {
    std::string campaign;
    uint64_t committed = 0;
    bool settled = false;  // Read twice at that commit, as the best files follow a commit.
    std::unique_ptr<Store> store;
    std::unique_ptr<InsightReader> knowledge;
    std::unique_ptr<RunViews> views;
    std::map<std::string, std::string> documents;  // Those that take long to make.
    Clock::time_point stale_at;
  };

  std::string RecentStatus();
  absl::StatusOr<Reading*> RecentReading(const std::string& campaign);

  const std::filesystem::path folder_;
  const Route coordinator_;
  const Flag knowledge_;
  const bool one_run_;

  std::mutex readings_mutex_;
  std::list<Reading> readings_;  // The last used comes first.

  std::mutex status_mutex_;  // Guards those below.
  std::string status_ = "null";
  Clock::time_point status_stale_at_;
};

}  // namespace landrace
