// Stations that share a card through LANDRACE_TURNS.
#include <fcntl.h>
#include <sys/file.h>

#include "tests/sandbox/sandbox_testing.h"
#include "tests/workers/on_each_target.h"
#include "workers/station.h"

namespace landrace {
namespace {

class TurnsTest : public OnEachTarget {
 protected:
  // Empty if another has the turn.
  Descriptor TryTurn() const {
    Descriptor file(open(file_.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
    return flock(file.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(file) : Descriptor();
  }

  TestFolder folder_;
  std::string file_ = folder_.path() / "turns";
  Workload workload_{.key = "relu", .task = TaskOf("x: 'f32[64]'", "y = relu(x)")};
};
INSTANTIATE_ON_EACH_TARGET(TurnsTest);

TEST_P(TurnsTest, ATurnLastsFromLoadingATaskToItsConfirmation) {
  const ScopedVariable turns("LANDRACE_TURNS", file_);
  const auto station = Must(Station::Open(GetParam(), {}, nullptr));
  const proto::Kernel kernel = PortableKernel(
      GetParam(), "launch: [{kernel: k, grid: [64], block: [1], args: [x, y]}]",
      "KERNEL k(GLOBAL const float* x, GLOBAL float* y) { y[THREAD] = fmax(x[THREAD], 0.f); }");
  const Compiled compiled = Must(station->Compile(workload_.task, kernel, nullptr));
  EXPECT_TRUE(TryTurn());
  proto::Request request;
  for (const proto::Purpose purpose : {proto::PURPOSE_SEARCH, proto::PURPOSE_CONFIRM}) {
    request.set_purpose(purpose);
    request.set_no_sanitizer(true);
    EXPECT_EQ(Must(station->Evaluate(workload_, compiled, request)).verdict(),
              proto::VERDICT_CORRECT);
    EXPECT_EQ(static_cast<bool>(TryTurn()), purpose == proto::PURPOSE_CONFIRM);
  }
}

TEST_P(TurnsTest, AStationWaitsForAnothersTurnUntilItIsStopped) {
  const ScopedVariable turns("LANDRACE_TURNS", file_);
  Descriptor others = TryTurn();
  CardTurn turn;
  int asked = 0;
  EXPECT_TRUE(absl::IsCancelled(turn.Take([&] { return ++asked == 3; })));
  EXPECT_FALSE(turn.held());
  EXPECT_EQ(turn.Take([&] {
    others = Descriptor();
    return false;
  }),
            absl::OkStatus());
  EXPECT_FALSE(TryTurn());
}

TEST_P(TurnsTest, AFileThatCannotBeLockedIsNamed) {
  const ScopedVariable turns("LANDRACE_TURNS", file_ + "/no/such");
  EXPECT_THAT(MessageOf(Must(Station::Open(GetParam(), {}, nullptr))->Load(workload_)),
              testing::HasSubstr("/no/such, which LANDRACE_TURNS names: No such file"));
}

}  // namespace
}  // namespace landrace
