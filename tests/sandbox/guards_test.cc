#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "tests/sandbox/sandbox_testing.h"
#include "tests/workers/on_each_target.h"
#include "workers/sandbox/caps.h"
#include "workers/sandbox/channel.h"
#include "workers/sandbox/confined_process.h"
#include "workers/sandbox/host_paths.h"

namespace landrace {
namespace {

using testing::HasSubstr;

std::unique_ptr<ConfinedProcess> StartHostile(const std::string& action,
                                              const std::string& argument,
                                              SandboxOptions options = {}, int passed = -1) {
  options.command = {RunnerPath().parent_path() / "fake_hostile", action, argument};
  return Must(ConfinedProcess::Start(Must(Scratch::Create()), options, {passed}));
}

std::string EndingOf(ConfinedProcess& process) {
  const proto::WardenReport* end = process.AwaitEnd(20);
  return end == nullptr ? "is still running" : EndingText(*end);
}

bool Succeeds(const std::string& action, const std::string& argument, SandboxOptions options = {}) {
  const auto process = StartHostile(action, argument, std::move(options));
  const std::string ending = EndingOf(*process);
  EXPECT_THAT(ending, testing::AnyOf("exited with status 0", "exited with status 1"))
      << process->EndOfLog();
  return ending == "exited with status 0";
}

// The same action must then work unconfined, or its failure would show nothing.
void ExpectStopped(const std::string& action, const std::string& argument) {
  EXPECT_FALSE(Succeeds(action, argument)) << action << " " << argument;
  EXPECT_TRUE(Succeeds(action, argument, {.off = true})) << action << " " << argument;
}

// Each value of LANDRACE_SANDBOX stands for a kind of host.
class GuardTest : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const std::string warning = SandboxWarning(StartHostile("getenv", "PATH")->guards());
    if (!warning.empty()) GTEST_SKIP() << warning;
  }

  const ScopedVariable layers_{"LANDRACE_SANDBOX", GetParam()};
  const TestFolder folder_;
};
INSTANTIATE_TEST_SUITE_P(With, GuardTest, testing::Values("on", "no-namespaces", "no-landlock"),
                         [](const auto& test) {
                           std::string name = test.param;
                           std::erase(name, '-');
                           return name;
                         });

TEST_P(GuardTest, TheUsersFilesCanBeNeitherReadNorChanged) {
  const std::filesystem::path file = folder_.Write("notes", "text");
  std::filesystem::permissions(file, std::filesystem::perms(0600));
  for (const bool off : {false, true}) {
    Succeeds("chmod", file, {.off = off});
    EXPECT_EQ(std::filesystem::status(file).permissions(),
              std::filesystem::perms(off ? 0666 : 0600));
  }
  for (const char* action : {"read", "write", "truncate", "remove"}) ExpectStopped(action, file);
  ExpectStopped("read", folder_.path());
  ExpectStopped("write", folder_.path() / "new");
  EXPECT_TRUE(Succeeds("write", "in-scratch"));
}

TEST_P(GuardTest, ToolkitsInOddPlacesCanBeReadButNotChangedAndGiveAwayNothingBesideThem) {
  const std::filesystem::path header = folder_.Write("kit-13/include/cuda.h", "text");
  const std::filesystem::path library = folder_.Write("drivers/libdriver.so", "text");
  const std::filesystem::path named = folder_.Write("named/file", "text");
  std::filesystem::create_directory_symlink("kit-13", folder_.path() / "kit");
  const ScopedVariable toolkit("CUDA_HOME", folder_.path() / "kit");
  const ScopedVariable home("HOME", folder_.path());
  const ScopedVariable loader("LD_LIBRARY_PATH",
                              library.parent_path().string() + ":" + folder_.path().string());
  const ScopedVariable extra("LANDRACE_SANDBOX_READ", named.parent_path());
  const ScopedVariable scratch("TMPDIR", folder_.path());
  for (const auto& file : {folder_.path() / "kit/include/cuda.h", library, named}) {
    EXPECT_TRUE(Succeeds("read", file)) << file;
  }
  for (const char* action : {"write", "truncate", "link", "remove"}) ExpectStopped(action, header);
  ExpectStopped("read", folder_.Write("kit-13/notes", "text"));
  ExpectStopped("read", folder_.Write(".netrc", "text"));
}

TEST_P(GuardTest, NoListenerCanBeReached) {
  for (const int type : {SOCK_STREAM, SOCK_DGRAM}) {
    const Descriptor port(socket(AF_INET, type, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    ASSERT_EQ(bind(port.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(port.get(), reinterpret_cast<sockaddr*>(&address), &size);
    listen(port.get(), 4);
    ExpectStopped(type == SOCK_STREAM ? "tcp" : "udp", std::to_string(ntohs(address.sin_port)));

    // Even in a folder that may be read.
    const ScopedVariable readable("LANDRACE_SANDBOX_READ", folder_.path());
    const std::string path = folder_.path() / std::to_string(type);
    for (const std::string& name : {path, "@" + path}) {
      const Descriptor local(socket(AF_UNIX, type, 0));
      sockaddr_un place{.sun_family = AF_UNIX};
      name.copy(place.sun_path, name.size());
      if (name != path) place.sun_path[0] = '\0';
      size = offsetof(sockaddr_un, sun_path) + name.size();
      ASSERT_EQ(bind(local.get(), reinterpret_cast<sockaddr*>(&place), size), 0);
      listen(local.get(), 4);
      ExpectStopped(type == SOCK_STREAM ? "stream" : "datagram", name);
    }
  }
}

TEST_P(GuardTest, AnotherProcessCanBeNeitherReadNorSignalled) {
  std::array<Descriptor, 2> ends = MakeSocketPair();
  const pid_t bystander = fork();
  if (bystander == 0) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    _exit(write(ends[1].get(), "x", 1) == 1 ? pause() : 1);
  }
  char ready = 0;
  ASSERT_EQ(read(ends[0].get(), &ready, 1), 1);
  for (const char* file : {"environ", "mem"}) {
    ExpectStopped("read", fmt::format("/proc/{}/{}", bystander, file));
  }
  for (const char* action : {"signal", "trace"}) ExpectStopped(action, std::to_string(bystander));
  kill(bystander, SIGKILL);
  waitpid(bystander, nullptr, 0);
}

TEST_P(GuardTest, WhatCudasDriverDoesAsItStartsIsAllowed) {
  EXPECT_TRUE(Succeeds("start-like-cuda", "", {.memory_bytes = 64 << 20}));
}

TEST(SandboxTest, OnlyDriversSettingsAndNamedVariablesArePassedOn) {
  const ScopedVariable key("OPENAI_API_KEY", "made up");
  const ScopedVariable token("CUDA_HUB_TOKEN", "made up");
  const ScopedVariable devices("CUDA_VISIBLE_DEVICES", "3");
  const ScopedVariable odd("ODD_DRIVER_SETTING", "1");
  for (const char* name : {"OPENAI_API_KEY", "CUDA_HUB_TOKEN", "ODD_DRIVER_SETTING"}) {
    ExpectStopped("getenv", name);
  }
  EXPECT_TRUE(Succeeds("getenv", "CUDA_VISIBLE_DEVICES"));
  const ScopedVariable named("LANDRACE_SANDBOX_ENV", "OTHER,ODD_DRIVER_SETTING");
  EXPECT_TRUE(Succeeds("getenv", "ODD_DRIVER_SETTING"));
}

TEST(SandboxTest, AProcessThatPassesACapIsEndedAndTheCapIsNamed) {
  const auto ending = [](const char* action, int amount) {
    return EndingOf(*StartHostile(action, std::to_string(amount),
                                  {.memory_bytes = 32 << 20, .scratch_bytes = 4 << 20}));
  };
  EXPECT_EQ(ending("eat", 48), "used more than 32 MiB of memory");
  EXPECT_EQ(ending("eat-shared", 48), "used more than 32 MiB of memory");
  EXPECT_THAT(ending("fill", 5), HasSubstr("File size limit"));
  EXPECT_EQ(ending("hoard", 3), "wrote more than 4 MiB to files");
  EXPECT_EQ(ending("fill", 3), "exited with status 0");
  EXPECT_EQ(EndingOf(*StartHostile("scatter-and-stay", "40")), "started more than 32 processes");
  EXPECT_EQ(EndingOf(*StartHostile("scatter", "4")), "exited with status 0");
}

// Waits for one byte from each child of "scatter", and later tells whether any still holds its end.
class ScatterWitness {
 public:
  int far_end() const { return ends_[1].get(); }
  void AwaitChildren(int count) {
    ends_[1] = Descriptor();
    std::string bytes(count, '\0');
    ASSERT_EQ(recv(ends_[0].get(), bytes.data(), count, MSG_WAITALL), count);
  }
  bool AllGone(int wait_ms) const {
    pollfd end{.fd = ends_[0].get(), .events = POLLRDHUP};
    return poll(&end, 1, wait_ms) == 1;
  }

 private:
  std::array<Descriptor, 2> ends_ = MakeSocketPair();
};

class LeftoverTest : public testing::TestWithParam<const char*> {
 protected:
  const ScopedVariable layers_{"LANDRACE_SANDBOX", GetParam()};
  const TestFolder folder_;
  const ScopedVariable scratch_{"TMPDIR", folder_.path()};
  ScatterWitness witness_;
};
INSTANTIATE_TEST_SUITE_P(With, LeftoverTest, testing::Values("on", "off"),
                         [](const auto& test) { return std::string(test.param); });

TEST_P(LeftoverTest, NoProcessOutlivesItsOwnerEvenInASessionOfItsOwn) {
  auto process = StartHostile("scatter-and-stay", "3", {}, witness_.far_end());
  witness_.AwaitChildren(3);
  EXPECT_FALSE(witness_.AllGone(0));
  process.reset();
  EXPECT_TRUE(witness_.AllGone(0));
  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
}

TEST_P(LeftoverTest, NothingIsLeftWhenTheWorkerIsKilled) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t worker = fork();
  if (worker == 0) {
    const auto process = StartHostile("scatter-and-stay", "3", {}, witness_.far_end());
    _exit(pause());
  }
  witness_.AwaitChildren(3);
  EXPECT_FALSE(std::filesystem::is_empty(folder_.path()));
  const std::vector<pid_t> wardens = ChildrenOf(worker);
  kill(worker, SIGKILL);
  waitpid(worker, nullptr, 0);
  for (const pid_t warden : wardens) waitpid(warden, nullptr, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  EXPECT_TRUE(witness_.AllGone(0));
  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
}

TEST(SandboxTest, ScratchIsRemovedWhateverIsInItButNotWhatItsLinksPointTo) {
  const TestFolder folder;
  const TestFolder kept;
  const std::filesystem::path file = kept.Write("file", "text");
  const ScopedVariable scratch("TMPDIR", folder.path());
  EXPECT_TRUE(Succeeds("burrow", ""));
  EXPECT_TRUE(Succeeds("point", kept.path()));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  EXPECT_TRUE(std::filesystem::exists(file));
}

TEST(SandboxTest, OldScratchIsSweptUpUnlessItIsInUse) {
  const TestFolder folder;
  const ScopedVariable scratch("TMPDIR", folder.path());
  const auto in_use = Must(Scratch::Create());
  const std::filesystem::path abandoned = folder.Write("landrace-runner-old/a", "").parent_path();
  const std::filesystem::path other = folder.Write("other/a", "").parent_path();
  const std::filesystem::path fresh = folder.Write("landrace-runner-new/a", "").parent_path();
  for (const auto& path : {in_use->path(), abandoned, other}) {
    std::filesystem::last_write_time(
        path, std::filesystem::last_write_time(path) - std::chrono::hours(1));
  }
  RemoveAbandonedScratch(folder.path());
  for (const auto& path : {in_use->path(), abandoned, other, fresh}) {
    EXPECT_EQ(std::filesystem::exists(path), path != abandoned) << path;
  }
}

TEST(SandboxTest, TheWarningNamesWhatIsOpenAndNothingElse) {
  const ScopedVariable layers("LANDRACE_SANDBOX", "");
  proto::Guards guards;
  guards.set_seccomp(true);
  EXPECT_EQ(SandboxWarning(guards),
            "the sandbox is not whole on this host (guards: seccomp), so a hostile kernel on a CPU "
            "device could read and write your files, read other processes' memory");
  guards.set_landlock_abi(1);
  EXPECT_EQ(SandboxWarning(guards), "");
  EXPECT_THAT(SandboxWarning(StartHostile("getenv", "PATH", {.off = true})->guards()),
              HasSubstr("use the network"));
}

TEST(SandboxTest, AMisspeltSettingIsAnErrorAndTurnsNothingOff) {
  const ScopedVariable layers("LANDRACE_SANDBOX", "no-landlock,of");
  EXPECT_THAT(MessageOf(PolicyFor({}, "/tmp").status()), HasSubstr("LANDRACE_SANDBOX has `of`"));
}

}  // namespace
}  // namespace landrace
