#include "cli/dashboard/live_dashboard.h"

#include <fmt/format.h>

#include <thread>
#include <utility>

#include "cli/access/listening.h"
#include "cli/dashboard/watched_folder.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "dashboard/web_server.h"

namespace landrace {
namespace {

// A page asks once a second.
constexpr std::chrono::milliseconds kLingering(2500);

absl::StatusOr<std::filesystem::path> KeepDashboardToken(const Listening& listening,
                                                         const std::filesystem::path& folder) {
  std::filesystem::path file =
      listening.token_file.empty() ? PublishedFile(folder, kTokenFile) : listening.token_file;
  std::error_code ignored;
  if (std::filesystem::exists(file, ignored)) return file;
  std::filesystem::create_directories(file.parent_path(), ignored);
  LR_RETURN_IF_ERROR(WriteTokenFile(file, {.token = listening.token}));
  return file;
}

}  // namespace

LiveDashboard::LiveDashboard() = default;
LiveDashboard::~LiveDashboard() = default;

absl::StatusOr<std::unique_ptr<LiveDashboard>> LiveDashboard::Open(const Listening& listening) {
  auto dashboard = std::make_unique<LiveDashboard>();
  dashboard->listening_ = listening;
  const auto source = [self = dashboard.get()](
                          const std::string& campaign,
                          const std::string& key) -> absl::StatusOr<std::string> {
    const std::shared_ptr<WatchedFolder> watched = self->Watched();
    if (watched == nullptr) return absl::UnavailableError("the run has yet to begin");
    if (key == "site") self->last_poll_ = std::chrono::steady_clock::now();
    return watched->Document(campaign, key);
  };
  LR_ASSIGN_OR_RETURN(dashboard->server_, WebServer::Start(listening, source));
  return dashboard;
}

absl::StatusOr<std::unique_ptr<LiveDashboard>> LiveDashboard::OpenBeside(
    const Server& coordinator, const ServiceFlags& flags, bool on_by_default,
    const std::filesystem::path& folder) {
  const bool asked = flags.dashboard || flags.dashboard_listen;
  if (asked && flags.no_dashboard) {
    return absl::InvalidArgumentError("--no-dashboard excludes the dashboard's other flags");
  }
  if (flags.no_dashboard || !(asked || on_by_default)) return nullptr;
  const std::string address = flags.dashboard_listen.value_or(kAnyLoopbackPort);
  // The flags for a token and a certificate are the coordinator's, if it has an address.
  const Listening& theirs = coordinator.listening();
  LR_ASSIGN_OR_RETURN(
      Listening listening,
      ReadListening(address, theirs.address.empty() ? flags : ServiceFlags(), folder));
  // What the coordinator keeps behind its token, the page does too, even on loopback.
  if (!theirs.token.empty()) listening = theirs;
  if (!theirs.address.empty() && !listening.token.empty()) {
    listening.address = address;
    listening.advertised = theirs.advertised;
  }
  auto dashboard = Open(listening);
  if (dashboard.ok() || asked) return dashboard;
  Tell("warning: there is no dashboard: " + std::string(dashboard.status().message()));
  return nullptr;
}

std::shared_ptr<WatchedFolder> LiveDashboard::Watched() {
  const std::lock_guard lock(mutex_);
  return watched_;
}

const std::string& LiveDashboard::url() const { return server_->url(); }

absl::Status LiveDashboard::Show(const std::filesystem::path& folder, Route coordinator,
                                 const Flag& knowledge) {
  std::string line = "dashboard: " + url();
  if (!listening_.token.empty()) {
    LR_ASSIGN_OR_RETURN(const auto file, KeepDashboardToken(listening_, folder));
    line += fmt::format(" (its password is the token in {})", ShellWord(file.string()));
  }
  const std::lock_guard lock(mutex_);
  watched_ = std::make_shared<WatchedFolder>(folder, std::move(coordinator), knowledge);
  Tell(line);
  return absl::OkStatus();
}

void LiveDashboard::Linger() {
  const auto now = std::chrono::steady_clock::now();
  if (Watched() == nullptr || now > last_poll_.load() + kLingering) return;
  Watched()->Hasten();
  while (!Interrupted() && std::chrono::steady_clock::now() < now + kLingering) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace landrace
