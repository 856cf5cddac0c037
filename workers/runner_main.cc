// landrace-runner: the process in which compilers and kernels run, so that a worker survives them.
// It answers the requests of proto/runner.proto one at a time, until its parent is gone.
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "workers/channel.h"
#include "workers/evaluator.h"
#include "workers/timing/ceilings.h"

namespace landrace {
namespace {

// A proto's string must be UTF-8, and a compiler's log may quote any bytes, at any length.
std::string Presentable(std::string_view text) {
  constexpr size_t kLongest = 8000;
  std::string kept(text.substr(0, kLongest));
  if (!google::protobuf::internal::IsStructurallyValidUTF8(kept)) {
    for (char& c : kept) c = (c & 0x80) != 0 ? '?' : c;
  }
  return text.size() > kLongest ? kept + "\n..." : kept;
}

class Runner {
 public:
  proto::RunnerReply Answer(const proto::RunnerRequest& request) {
    proto::RunnerReply reply;
    const absl::Status status = Serve(request, reply);
    reply.set_code(static_cast<int>(status.code()));
    reply.set_message(Presentable(std::string(status.message())));
    if (reply.has_result())
      reply.mutable_result()->set_reason(Presentable(reply.result().reason()));
    reply.set_spent(absl::IsAborted(status) || (evaluator_ && evaluator_->spent()));
    return reply;
  }

 private:
  absl::Status Serve(const proto::RunnerRequest& request, proto::RunnerReply& reply) {
    if (request.has_probe()) {
      Probe(request.probe(), *reply.mutable_facts());
    } else if (request.has_compile()) {
      // The process that measures needs its core more.
      setpriority(PRIO_PROCESS, 0, 10);
      LR_ASSIGN_OR_RETURN(*reply.mutable_binary(), Compile(request.compile().plan(),
                                                           request.compile().compute_capability()));
    } else if (request.has_ceilings()) {
      LR_RETURN_IF_ERROR(Open(request.ceilings(), nullptr));
      LR_RETURN_IF_ERROR(LoadOwnKernels());
      LR_ASSIGN_OR_RETURN(*reply.mutable_ceilings(), MeasureCeilings(*kernels_));
    } else if (request.has_load()) {
      return Load(request.load());
    } else {
      LR_ASSIGN_OR_RETURN(*reply.mutable_result(), Evaluate(request));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<proto::Result> Evaluate(const proto::RunnerRequest& request) {
    if (!evaluator_) return absl::InternalError("the runner has no workload");
    if (request.has_anchor()) return evaluator_->SetAnchor(request.anchor());
    return request.has_screen() ? evaluator_->Screen(request.screen())
                                : evaluator_->Measure(request.measure());
  }

  void Probe(proto::Target target, proto::TargetFacts& facts) {
    const absl::Status status = Open(target, &facts);
    facts.set_target(target);
    facts.set_problem(Presentable(std::string(status.message())));
    if (status.ok()) *facts.mutable_device() = device_->info();
  }

  absl::Status Open(proto::Target target, proto::TargetFacts* facts) {
    if (device_ != nullptr) return absl::OkStatus();
    LR_ASSIGN_OR_RETURN(device_, OpenDevice(target, facts));
    return absl::OkStatus();
  }

  absl::Status LoadOwnKernels() {
    if (kernels_) return absl::OkStatus();
    const proto::Device& info = device_->info();
    LR_ASSIGN_OR_RETURN(const proto::Binary binary, CompileOwn(OwnKernelsPlan(info), info));
    LR_ASSIGN_OR_RETURN(kernels_, OwnKernels::Load(*device_, binary));
    return absl::OkStatus();
  }

  absl::Status Load(const proto::RunnerRequest::Load& request) {
    LR_RETURN_IF_ERROR(Open(request.target(), nullptr));
    evaluator_.reset();
    LR_ASSIGN_OR_RETURN(auto trial, Trial::Load(request, *device_, kernels_));
    evaluator_.emplace(*device_, std::move(trial));
    return absl::OkStatus();
  }

  std::unique_ptr<Device> device_;
  std::optional<OwnKernels> kernels_;
  std::optional<Evaluator> evaluator_;
};

// Ends this process, and any linker that it started, without waiting for a kernel or a driver.
[[noreturn]] void EndRunner() {
  kill(-getpid(), SIGKILL);
  _exit(0);
}

// The parent's end of the socket closes however the parent dies. The death signal only wakes a
// paused process to see that; it cannot be SIGKILL, as it comes when the spawning thread ends.
void DieWithParent() {
  prctl(PR_SET_PDEATHSIG, SIGCONT);
  std::thread([] {
    pollfd socket{.fd = kRunnerSocket, .events = POLLRDHUP};
    while (poll(&socket, 1, -1) <= 0) {
    }
    EndRunner();
  }).detach();
}

int RunRunner() {
  int type = 0;
  socklen_t size = sizeof(type);
  if (getsockopt(kRunnerSocket, SOL_SOCKET, SO_TYPE, &type, &size) != 0) {
    fmt::print(stderr, "landrace-runner is started by landrace, and not by hand.\n");
    return 2;
  }
  DieWithParent();
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  Runner runner;
  proto::RunnerRequest request;
  while (ReceiveMessage(kRunnerSocket, request) &&
         SendMessage(kRunnerSocket, runner.Answer(request))) {
  }
  EndRunner();
}

}  // namespace
}  // namespace landrace

int main() { return landrace::RunRunner(); }
