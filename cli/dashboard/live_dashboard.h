// The live page beside a command: its address, its token, and its end.
#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <memory>
#include <mutex>

#include "cli/flags/service_flags.h"
#include "coordinator/server.h"

namespace landrace {

class WatchedFolder;
class WebServer;

constexpr const char* kAnyLoopbackPort = "127.0.0.1:0";

class LiveDashboard {
 public:
  // These take the port and write nothing, so that a port in use leaves no run behind.
  static absl::StatusOr<std::unique_ptr<LiveDashboard>> Open(const Listening& listening);
  // Null if there is to be none. Beyond loopback it has the coordinator's token and
  // certificate, or else the token of `folder`, which may be empty or new.
  static absl::StatusOr<std::unique_ptr<LiveDashboard>> OpenBeside(
      const Server& coordinator, const ServiceFlags& flags, bool on_by_default,
      const std::filesystem::path& folder);
  LiveDashboard();
  ~LiveDashboard();

  // Begins to show the folder of a run or of `serve`, and tells the user where. `knowledge` is the
  // flag.
  absl::Status Show(const std::filesystem::path& folder, Route coordinator,
                    const Flag& knowledge = {});
  const std::string& url() const;

  // If a page is open, gives it a moment to fetch how the run ended.
  void Linger();

 private:
  std::shared_ptr<WatchedFolder> Watched();

  Listening listening_;
  std::mutex mutex_;  // Guards the next.
  std::shared_ptr<WatchedFolder> watched_;
  std::atomic<std::chrono::steady_clock::time_point> last_poll_;
  std::unique_ptr<WebServer> server_;  // Its threads use all of the above.
};

}  // namespace landrace
