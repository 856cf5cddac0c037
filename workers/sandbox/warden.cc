#include "workers/sandbox/warden.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <optional>

#include "workers/sandbox/caps.h"
#include "workers/sandbox/channel.h"
#include "workers/sandbox/inmate.h"
#include "workers/sandbox/landlock.h"
#include "workers/sandbox/namespaces.h"
#include "workers/sandbox/run_deadline.h"
#include "workers/sandbox/scratch.h"

namespace landrace {
namespace {

struct Keeper {
  pid_t pid = 0;  // Also the process group of all that is confined. 0 in the inmate.
  Descriptor socket;
  proto::WardenReport started;
};

// Returns only in the inmate. A keeper whose namespaces fail exits with the NamespaceStep.
void RunKeeper(const proto::Confinement& confinement, const NamespacePlan& plan,
               Descriptor socket) {
  close(kWardenSocket);
  setpgid(0, 0);
  if (const NamespaceStep failed = SetUpNamespaces(plan, confinement);
      failed != NamespaceStep::kNone) {
    _exit(static_cast<int>(failed));
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const pid_t inmate = fork();
  if (inmate == 0) return BecomeInmate(confinement, GuardsOf(plan), std::move(socket));
  close(kRunnerSocket);
  int status = 0;
  for (pid_t ended = 0; ended != inmate && ended >= 0;) ended = wait(&status);
  proto::WardenReport report;
  report.set_wait_status(status);
  SendMessage(socket.get(), report);
  _exit(0);
}

// Asks for less each time that the host refuses.
std::optional<Keeper> StartKeeper(const proto::Confinement& confinement) {
  const bool landlock = confinement.landlock() && LandlockAbi() > 0;
  for (NamespacePlan plan = FirstNamespacePlan(confinement, /*private_root=*/!landlock);;) {
    std::array<Descriptor, 2> ends = MakeSocketPair();
    Keeper keeper{.pid = ForkIntoNamespaces(plan), .socket = std::move(ends[0])};
    if (keeper.pid == 0) {
      keeper.socket = Descriptor();
      RunKeeper(confinement, plan, std::move(ends[1]));
      return keeper;
    }
    ends[1] = Descriptor();
    if (keeper.pid > 0 && ReceiveMessage(keeper.socket.get(), keeper.started)) return keeper;
    if (!plan.namespaces) return std::nullopt;
    int status = 0;
    if (keeper.pid > 0) waitpid(keeper.pid, &status, 0);
    plan = NextNamespacePlan(plan, static_cast<NamespaceStep>(WEXITSTATUS(status)), confinement);
  }
}

// Until the inmate ends or passes a cap, or the worker lets go.
proto::WardenReport WatchInmate(const proto::Confinement& confinement, const Keeper& keeper) {
  constexpr int kCapsPollMs = 100;
  CapWatch caps(confinement);
  proto::WardenReport end;
  end.set_wait_status(SIGKILL);
  std::array<pollfd, 2> sockets = {
      {{.fd = keeper.socket.get(), .events = POLLIN}, {.fd = kWardenSocket, .events = POLLIN}}};
  for (int64_t checked = SteadyNanoseconds(); end.exceeded().empty();) {
    poll(sockets.data(), sockets.size(), kCapsPollMs);
    if (sockets[0].revents != 0) {
      ReceiveMessage(keeper.socket.get(), end);
      break;
    }
    if (sockets[1].revents != 0) {
      char order = 0;
      if (recv(kWardenSocket, &order, 1, 0) != 1) break;
      kill(-keeper.pid, order == kWardenPause ? SIGSTOP : SIGCONT);
    }
    if (SteadyNanoseconds() - checked >= int64_t{kCapsPollMs} * 1'000'000) {
      end.set_exceeded(caps.Exceeded());
      checked = SteadyNanoseconds();
    }
  }
  return end;
}

// What left the keeper's group becomes this process's child once its own parents are dead.
void EndAllInmates(pid_t keeper) {
  kill(-keeper, SIGKILL);
  while (true) {
    for (const pid_t child : ChildrenOf(getpid())) kill(child, SIGKILL);
    if (wait(nullptr) < 0 && errno == ECHILD) return;
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  }
}

}  // namespace

// Every signal stays blocked, as the worker started it, so that only the socket ends a warden.
void ConfineUnderWarden() {
  proto::Confinement confinement;
  if (!ReceiveMessage(kWardenSocket, confinement)) _exit(1);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const std::optional<Keeper> keeper = StartKeeper(confinement);
  if (keeper && keeper->pid == 0) return;
  close(kRunnerSocket);
  if (keeper) {
    SendMessage(kWardenSocket, keeper->started);
    const proto::WardenReport end = WatchInmate(confinement, *keeper);
    EndAllInmates(keeper->pid);
    SendMessage(kWardenSocket, end);
    // The worker may still want to read what the inmate wrote.
    for (char order = 0; recv(kWardenSocket, &order, 1, 0) == 1;) {
    }
  }
  RemoveScratch(confinement.scratch());
  _exit(0);
}

}  // namespace landrace
