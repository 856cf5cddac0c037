#include "workers/sandbox/runner_process.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <random>

#include "workers/sandbox/channel.h"
#include "workers/sandbox/pocl_cache.h"
#include "workers/sandbox/run_deadline.h"

namespace landrace {
namespace {

absl::Status RunOverdue() { return absl::DeadlineExceededError("a run passed its deadline"); }

absl::Status ForgedReply() {
  return absl::AbortedError("something in the process wrote to the worker in the runner's place");
}

uint64_t NewTicket() {
  std::random_device random;
  return uint64_t{random()} << 32 | random() | 1;
}

bool RunsUserKernel(const proto::RunnerRequest& request) {
  return request.has_anchor() || request.has_screen() || request.load().has_reference();
}

}  // namespace

absl::Status RunnerProcess::Start() {
  std::array<Descriptor, 2> ends = MakeSocketPair();
  deadline_file_ = Descriptor(memfd_create("landrace-deadline", MFD_CLOEXEC));
  if (!ends[0] || !deadline_file_ || ftruncate(deadline_file_.get(), sizeof(PostedDeadline)) != 0) {
    return absl::UnavailableError(fmt::format("cannot start a runner: {}", std::strerror(errno)));
  }
  LR_ASSIGN_OR_RETURN(auto scratch, Scratch::Create());
  LR_ASSIGN_OR_RETURN(auto process, ConfinedProcess::Start(std::move(scratch), options_,
                                                           {ends[1].get(), deadline_file_.get()}));
  socket_ = std::move(ends[0]);
  guards_ = process->guards();
  tainted_ = false;
  const std::lock_guard lock(mutex_);
  process_ = std::move(process);
  if (paused_) process_->SetPaused(true);
  return absl::OkStatus();
}

void RunnerProcess::End() {
  std::unique_ptr<ConfinedProcess> ending;
  const std::lock_guard lock(mutex_);
  std::swap(ending, process_);
}

bool RunnerProcess::Alive() {
  // An idle runner sends nothing, so anything to read is the end of the stream.
  pollfd socket{.fd = socket_.get(), .events = POLLIN};
  if (process_ != nullptr && poll(&socket, 1, 0) > 0) End();
  return process_ != nullptr;
}

void RunnerProcess::SetPaused(bool paused) {
  const std::lock_guard lock(mutex_);
  if (paused_.exchange(paused) != paused && process_ != nullptr) process_->SetPaused(paused);
}

// It is read, and not mapped, as a kernel could cut the file short under a mapping.
bool RunnerProcess::RunIsOverdue() const {
  constexpr int64_t kGrace = 500'000'000;
  const auto read = [&] {
    int64_t posted = 0;
    return pread(deadline_file_.get(), &posted, sizeof(posted), 0) == sizeof(posted) ? posted : 1;
  };
  const int64_t posted = read();
  return posted != 0 && posted < SteadyNanoseconds() - kGrace && read() == posted;
}

absl::Status RunnerProcess::Obituary() {
  constexpr double kLongestDeathSeconds = 10;  // A driver takes its time to free a device.
  const proto::WardenReport* end = process_->AwaitEnd(kLongestDeathSeconds);
  if (end == nullptr) return ForgedReply();
  if (WIFSIGNALED(end->wait_status()) && WTERMSIG(end->wait_status()) == SIGALRM) {
    return RunOverdue();
  }
  const std::string log = process_->EndOfLog();
  return absl::AbortedError(
      fmt::format("the process {}{}{}", EndingText(*end), log.empty() ? "" : ": ", log));
}

absl::Status RunnerProcess::Exchange(const proto::RunnerRequest& request, proto::RunnerReply& reply,
                                     double deadline_seconds, const ShouldStop& stop) {
  constexpr double kLongestReplySeconds = 10;
  absl::Status failure;
  double waited = 0;
  double replying = 0;
  bool sent = false;
  const KeepWaiting keep_waiting = [&](size_t moved) {
    const double seconds = paused_ ? 0 : kChannelPollMs * 1e-3;
    waited += seconds;
    replying += sent && moved > 0 ? seconds : 0;
    if (stop && stop()) failure.Update(absl::CancelledError("stopped"));
    if (RunIsOverdue()) failure.Update(RunOverdue());
    if (replying > kLongestReplySeconds) failure.Update(ForgedReply());
    if (waited >= deadline_seconds) {
      failure.Update(
          absl::DeadlineExceededError(fmt::format("no answer in {:g} s", deadline_seconds)));
    }
    return failure.ok();
  };
  sent = SendMessage(socket_.get(), request, keep_waiting);
  if (sent && ReceiveMessage(socket_.get(), reply, keep_waiting)) {
    return reply.ticket() == request.ticket() ? absl::OkStatus() : ForgedReply();
  }
  if (!failure.ok()) return failure;
  pollfd socket{.fd = socket_.get(), .events = POLLRDHUP};
  return poll(&socket, 1, 0) > 0 ? Obituary() : ForgedReply();
}

absl::StatusOr<proto::RunnerReply> RunnerProcess::Call(proto::RunnerRequest request,
                                                       double deadline_seconds,
                                                       const ShouldStop& stop) {
  while (paused_) {
    if (stop && stop()) return absl::CancelledError("stopped");
    poll(nullptr, 0, 2);
  }
  if (!Alive()) LR_RETURN_IF_ERROR(Start());
  process_->ClearLog();
  tainted_ |= RunsUserKernel(request);
  request.set_ticket(NewTicket());
  proto::RunnerReply reply;
  if (absl::Status status = Exchange(request, reply, deadline_seconds, stop); !status.ok()) {
    End();
    return status;
  }
  const SandboxPolicy& policy = process_->policy();
  if (!policy.pocl_store.empty() && (!tainted_ || policy.trusts_pocl_cache)) {
    PublishPoclCache(policy.pocl_cache, policy.pocl_store);
  }
  if (reply.spent()) End();
  if (reply.code() == 0) return reply;
  return absl::Status(static_cast<absl::StatusCode>(reply.code()), reply.message());
}

}  // namespace landrace
