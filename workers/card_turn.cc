#include "workers/card_turn.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "workers/sandbox/run_deadline.h"

namespace landrace {

CardTurn::CardTurn() {
  if (const char* path = std::getenv("LANDRACE_TURNS")) path_ = path;
}

absl::Status CardTurn::Take(const ShouldStop& stop) {
  if (held()) return absl::OkStatus();
  const auto failure = [&] {
    return absl::UnavailableError(
        fmt::format("cannot lock {}, which LANDRACE_TURNS names: {}", path_, std::strerror(errno)));
  };
  Descriptor file(open(path_.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!file) return failure();
  const int64_t start = SteadyNanoseconds();
  bool waited = false;
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) return failure();
    if (!std::exchange(waited, true))
      fmt::print(stderr, "landrace: waiting for a turn at {}\n", path_);
    if (stop && stop()) return absl::CancelledError("stopped");
    poll(nullptr, 0, 2);
  }
  if (waited) {
    fmt::print(stderr, "landrace: waited {:.2f} s for a turn\n",
               static_cast<double>(SteadyNanoseconds() - start) * 1e-9);
  }
  locked_ = std::move(file);
  return absl::OkStatus();
}

}  // namespace landrace
