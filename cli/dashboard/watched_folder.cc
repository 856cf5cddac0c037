#include "cli/dashboard/watched_folder.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "archive/store_folder.h"
#include "coordinator/campaign_service.h"
#include "dashboard/documents.h"

namespace landrace {
namespace {

constexpr size_t kOpenReadings = 4;
// A run is read again only after this long, plus so many times what its last reading took. That
// bounds the share of a core that any number of pages can take from a search.
constexpr std::chrono::milliseconds kShortestRest(500);
constexpr int kRestOverWork = 9;
constexpr std::chrono::seconds kLongestStatusRest(5);
// A coordinator that is suspended takes a connection, and never answers.
constexpr std::chrono::seconds kPatienceForStatus(2);

bool IsFolderOfRun(const std::filesystem::path& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder / kStoreFolder / kFormatFile, ignored);
}

bool IsWorthKeeping(const std::string& key) {
  return key == "run" || key == "ledger" || key == "llm" || key.starts_with("task/") ||
         key.starts_with("elites/");
}

}  // namespace

std::string StatusDocument(const Route& coordinator, const std::string& campaign) {
  const absl::StatusOr<CampaignClient> client = CampaignClient::Connect(coordinator);
  if (!client.ok()) return "null";
  absl::StatusOr<proto::CoordinatorStatus> status = client->Status(campaign, kPatienceForStatus);
  if (!status.ok()) return "null";
  for (proto::WorkerStatus& worker : *status->mutable_workers()) {
    const auto is_its = [&](const auto& shown) { return shown.name() == worker.campaign(); };
    if (std::any_of(status->campaigns().begin(), status->campaigns().end(), is_its)) continue;
    worker.clear_campaign();
    worker.clear_task();
  }
  return MessageJson(*status);
}

WatchedFolder::WatchedFolder(std::filesystem::path folder, Route coordinator, Flag knowledge)
    : folder_(std::move(folder)),
      coordinator_(std::move(coordinator)),
      knowledge_(std::move(knowledge)),
      one_run_(IsFolderOfRun(folder_)) {}

std::vector<std::string> WatchedFolder::CampaignsIn(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (IsFolderOfRun(entry.path())) names.push_back(entry.path().filename());
  }
  std::sort(names.begin(), names.end(), [](const std::string& a, const std::string& b) {
    return std::pair(std::strtoll(a.c_str(), nullptr, 10), a) <
           std::pair(std::strtoll(b.c_str(), nullptr, 10), b);
  });
  return names;
}

// While one request waits for the coordinator, the others get its last answer.
std::string WatchedFolder::RecentStatus() {
  std::unique_lock lock(status_mutex_);
  const Clock::time_point start = Clock::now();
  if (start < status_stale_at_) return status_;
  status_stale_at_ = Clock::time_point::max();
  lock.unlock();
  std::string status = StatusDocument(coordinator_);
  lock.lock();
  status_stale_at_ =
      Clock::now() + kShortestRest +
      std::min<Clock::duration>(kRestOverWork * (Clock::now() - start), kLongestStatusRest);
  return status_ = std::move(status);
}

absl::StatusOr<WatchedFolder::Reading*> WatchedFolder::RecentReading(const std::string& campaign) {
  auto found = std::find_if(readings_.begin(), readings_.end(),
                            [&](const Reading& reading) { return reading.campaign == campaign; });
  if (found == readings_.end()) {
    const std::vector<std::string> names =
        one_run_ ? std::vector<std::string>{""} : CampaignsIn(folder_);
    if (std::count(names.begin(), names.end(), campaign) == 0) {
      return absl::NotFoundError("there is no such campaign");
    }
    if (readings_.size() == kOpenReadings) readings_.pop_back();
    found = readings_.insert(readings_.begin(), Reading{.campaign = campaign});
  }
  readings_.splice(readings_.begin(), readings_, found);
  Reading& reading = *found;
  const Clock::time_point start = Clock::now();
  if (start < reading.stale_at) return &reading;
  const std::filesystem::path run = one_run_ ? folder_ : folder_ / campaign;
  const uint64_t committed = Watermark::Read(run / kStoreFolder);
  const bool unchanged = reading.store != nullptr && committed == reading.committed;
  if (unchanged && reading.settled) return &reading;

  LR_ASSIGN_OR_RETURN(auto store, Store::OpenToRead(run));
  if (reading.knowledge == nullptr) reading.knowledge = ReaderOfKnowledge(knowledge_, *store);
  reading.views = std::make_unique<RunViews>(*store, reading.knowledge.get());
  reading.store = std::move(store);
  reading.committed = committed;
  reading.settled = unchanged;
  reading.documents.clear();
  reading.stale_at = Clock::now() + kShortestRest + kRestOverWork * (Clock::now() - start);
  return &reading;
}

absl::StatusOr<std::string> WatchedFolder::Document(const std::string& campaign,
                                                    const std::string& key) {
  if (key == "status") return RecentStatus();
  if (key == "site") {
    return SiteDocument(folder_, one_run_ ? std::nullopt : std::optional(CampaignsIn(folder_)));
  }
  const std::lock_guard lock(readings_mutex_);
  LR_ASSIGN_OR_RETURN(Reading* const reading, RecentReading(campaign));
  if (!IsWorthKeeping(key)) return reading->views->Document(key);
  if (!reading->documents.contains(key)) {
    const Clock::time_point start = Clock::now();
    LR_ASSIGN_OR_RETURN(std::string document, reading->views->Document(key));
    reading->documents[key] = std::move(document);
    reading->stale_at += kRestOverWork * (Clock::now() - start);
  }
  return reading->documents[key];
}

void WatchedFolder::Hasten() {
  const std::lock_guard lock(readings_mutex_);
  for (Reading& reading : readings_) reading.stale_at = {};
}

}  // namespace landrace
