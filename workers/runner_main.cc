// landrace-runner: the process in which compilers and kernels run, so that a worker survives them.
// It enters the sandbox, and then answers its worker's requests one at a time.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <fstream>

#include "workers/runner.h"
#include "workers/sandbox/channel.h"
#include "workers/sandbox/run_deadline.h"
#include "workers/sandbox/warden.h"
#include "workers/tools/tool_files.h"

namespace landrace {
namespace {

[[noreturn]] void ServeWorker() {
  ConfineUnderWarden();
  void* page =
      mmap(nullptr, sizeof(PostedDeadline), PROT_READ | PROT_WRITE, MAP_SHARED, kDeadlineFile, 0);
  if (page != MAP_FAILED) RunDeadline::posted = static_cast<PostedDeadline*>(page);
  close(kDeadlineFile);
  fcntl(kRunnerSocket, F_SETFD, FD_CLOEXEC);
  Runner runner;
  proto::RunnerRequest request;
  while (ReceiveMessage(kRunnerSocket, request) &&
         SendMessage(kRunnerSocket, runner.Answer(request))) {
  }
  _exit(0);  // Without waiting for a kernel or a driver.
}

// The tool that started this process is in the sandbox already.
int RunUnderTool() {
  std::ifstream request(kSingleRunFile, std::ios::binary);
  proto::SingleRun run;
  if (!request || !run.ParseFromIstream(&request)) return 2;
  // Kernels may print.
  dup2(Descriptor(open("/dev/null", O_WRONLY | O_CLOEXEC)).get(), STDOUT_FILENO);
  const proto::RunnerReply reply = Runner().Answer(run);
  std::ofstream file(kSingleRunReplyFile, std::ios::binary);
  return reply.SerializeToOstream(&file) ? 0 : 1;
}

int RunRunner(std::string_view flag) {
  if (flag == kSingleRunFlag) return RunUnderTool();
  int type = 0;
  socklen_t size = sizeof(type);
  if (getsockopt(kWardenSocket, SOL_SOCKET, SO_TYPE, &type, &size) == 0) ServeWorker();
  fmt::print(stderr, "landrace-runner is started by landrace, and not by hand.\n");
  return 2;
}

}  // namespace
}  // namespace landrace

int main(int count, char** arguments) { return landrace::RunRunner(count > 1 ? arguments[1] : ""); }
