#include "workers/worker_loop.h"

#include <grpcpp/grpcpp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <fstream>
#include <future>

#include "proto/coordinator.grpc.pb.h"
#include "task/task_proto.h"
#include "tests/workers/on_each_target.h"
#include "workers/fleet/certificates.h"
#include "workers/lease_queue.h"

namespace landrace {
namespace {

// Hands out a fixed list of leases, and finishes once each is reported or cancelled.
class FakeCoordinator : public proto::Coordinator::Service {
 public:
  grpc::Status Join(grpc::ServerContext*, const proto::JoinRequest* request,
                    proto::JoinReply* reply) override {
    const std::lock_guard lock(mutex);
    if (refuse) return {grpc::FAILED_PRECONDITION, "not wanted here"};
    device = request->device();
    reply->set_worker_id(std::to_string(++joins));
    return grpc::Status::OK;
  }

  grpc::Status TakeLeases(grpc::ServerContext*, const proto::TakeLeasesRequest* request,
                          proto::TakeLeasesReply* reply) override {
    const std::lock_guard lock(mutex);
    if (forget_first_worker && request->worker_id() == "1") return {grpc::NOT_FOUND, "who?"};
    most_asked = std::max(most_asked, request->count());
    for (uint64_t id : request->held()) {
      if (unwanted.erase(id) == 0) continue;
      reply->add_cancelled(id);
      --open;
    }
    while (reply->leases_size() < request->count() && !leases.empty()) {
      *reply->add_leases() = leases.front();
      leases.pop_front();
    }
    reply->set_finished(open == 0);
    return grpc::Status::OK;
  }

  grpc::Status GetWorkloadChunk(grpc::ServerContext*, const proto::GetWorkloadRequest* request,
                                proto::WorkloadChunk* reply) override {
    const std::lock_guard lock(mutex);
    const std::string& bytes = shelf.at(request->workload());
    fetches += request->offset() == 0 ? 1 : 0;
    reply->set_data(bytes.substr(request->offset(), 100));
    reply->set_total_bytes(bytes.size());
    return grpc::Status::OK;
  }

  grpc::Status Leave(grpc::ServerContext*, const proto::LeaveRequest*,
                     proto::LeaveReply*) override {
    left = true;
    return grpc::Status::OK;
  }

  grpc::Status Report(grpc::ServerContext*, const proto::ReportRequest* request,
                      proto::ReportReply*) override {
    const std::lock_guard lock(mutex);
    if (failing_reports-- > 0) return {grpc::UNAVAILABLE, "busy"};
    open -= reports.emplace(request->lease(), *request).second ? 1 : 0;
    return grpc::Status::OK;
  }

  std::mutex mutex;
  bool refuse = false;
  bool forget_first_worker = false;
  int failing_reports = 0;
  std::map<std::string, proto::Workload> workloads;
  std::map<std::string, std::string> shelf;
  std::deque<proto::Lease> leases;
  std::set<uint64_t> unwanted;
  int open = 0;

  int joins = 0;
  int fetches = 0;
  std::atomic<bool> left = false;
  int most_asked = 0;
  proto::Device device;
  std::map<uint64_t, proto::ReportRequest> reports;
};

std::vector<pid_t> ChildProcesses() {
  std::vector<pid_t> children;
  std::error_code error;
  for (const auto& process : std::filesystem::directory_iterator("/proc", error)) {
    std::ifstream status(process.path() / "status");
    for (std::string line; std::getline(status, line);) {
      if (line == fmt::format("PPid:\t{}", getpid()))
        children.push_back(std::stoi(process.path().filename()));
    }
  }
  return children;
}

class WorkerLoopTest : public OnEachTarget {
 protected:
  void SetUp() override {
    OnEachTarget::SetUp();
    options_ = {.route = {"unix:" + socket_}, .target = GetParam(), .compilers = 2};
    *coordinator_.workloads["good"].mutable_task() = ToProto(TaskOf("x: 'f32[64]'", "y = relu(x)"));
    coordinator_.workloads["bad"] = coordinator_.workloads["good"];
    *coordinator_.workloads["good"].mutable_anchor() = Relu(0);
    *coordinator_.workloads["bad"].mutable_anchor() = Relu(1);
  }
  void TearDown() override {
    if (server_ != nullptr) server_->Shutdown();
    unlink(socket_.c_str());
  }

  // Way 1 is wrong, and way 2 never ends.
  static proto::Kernel Relu(int way) {
    return PortableKernel(
        GetParam(),
        fmt::format("launch: [{{kernel: k, grid: [1], block: [64], args: [x, y, i32({})]}}]", way),
        "KERNEL k(GLOBAL const float* x, GLOBAL volatile float* y, int way) {\n"
        "  do y[THREAD] = fmax(x[THREAD], (float)way); while (way == 2);\n}");
  }

  void Offer(uint64_t id, const std::string& workload, int way) {
    proto::Lease& lease = coordinator_.leases.emplace_back();
    lease.set_id(id);
    const std::string bytes = coordinator_.workloads[workload].SerializeAsString();
    lease.set_workload(Sha256Hex(bytes));
    coordinator_.shelf[lease.workload()] = bytes;
    lease.mutable_request()->set_purpose(proto::PURPOSE_SEARCH);
    *lease.mutable_request()->mutable_kernel() = Relu(way);
    ++coordinator_.open;
  }

  void Serve() {
    server_ = grpc::ServerBuilder()
                  .AddListeningPort(options_.route.connect, grpc::InsecureServerCredentials())
                  .RegisterService(&coordinator_)
                  .BuildAndStart();
  }

  std::future<absl::Status> StartWorker() {
    return std::async(std::launch::async, [&] { return RunWorkerLoop(options_, stop_); });
  }

  const std::string socket_ = fmt::format("{}landrace-worker-{}", testing::TempDir(), getpid());
  WorkerLoopOptions options_;
  std::atomic<bool> stop_ = false;
  FakeCoordinator coordinator_;
  std::unique_ptr<grpc::Server> server_;
};
INSTANTIATE_ON_EACH_TARGET(WorkerLoopTest);

TEST_P(WorkerLoopTest, ReportsEveryLeaseThroughARejoinAndFailedReports) {
  coordinator_.forget_first_worker = true;
  coordinator_.failing_reports = 3;
  Offer(1, "good", 0);
  Offer(2, "good", 1);
  Offer(3, "bad", 0);
  Offer(4, "good", 0);
  Serve();
  ASSERT_OK(StartWorker().get());
  EXPECT_EQ(coordinator_.joins, 2);
  EXPECT_EQ(coordinator_.fetches, 2);
  EXPECT_EQ(coordinator_.most_asked, 3);
  EXPECT_GT(coordinator_.device.ceilings().copy_bytes_per_second(), 0);
  EXPECT_GT(coordinator_.device.ceilings().read_bytes_per_second(), 0);
  EXPECT_GT(coordinator_.device.ceilings().f32_flops_per_second(), 0);
  auto& reports = coordinator_.reports;
  EXPECT_EQ(reports[1].result().verdict(), proto::VERDICT_CORRECT);
  EXPECT_EQ(reports[2].result().verdict(), proto::VERDICT_WRONG);
  EXPECT_THAT(reports[3].workload_error(), testing::HasSubstr("baseline kernel failed: y["));
  EXPECT_EQ(reports[4].result().anchor().ms(), reports[1].result().anchor().ms());
  EXPECT_THAT(ChildProcesses(), testing::IsEmpty());
}

TEST_P(WorkerLoopTest, ACancelledLeaseIsNotReported) {
  Offer(1, "good", 1);
  Offer(2, "good", 0);
  coordinator_.unwanted = {1};
  Serve();
  ASSERT_OK(StartWorker().get());
  EXPECT_THAT(coordinator_.reports, testing::ElementsAre(testing::Key(2)));
}

TEST_P(WorkerLoopTest, StopsInTheMiddleOfAnEndlessKernelAndLeavesNoProcess) {
  options_.deadlines.run_seconds = 3000;
  options_.compilers = 1;
  options_.drain_seconds = 0.1;
  Offer(1, "good", 0);
  Offer(2, "good", 2);
  Serve();
  std::future<absl::Status> worker = StartWorker();
  while (!stop_ && worker.wait_for(std::chrono::milliseconds(500)) != std::future_status::ready) {
    const std::lock_guard lock(coordinator_.mutex);
    stop_ = coordinator_.reports.contains(1);
  }
  ASSERT_OK(worker.get());
  EXPECT_EQ(coordinator_.reports.size(), 1);
  EXPECT_TRUE(coordinator_.left);
  EXPECT_THAT(ChildProcesses(), testing::IsEmpty());
}

TEST_P(WorkerLoopTest, WaitsForACoordinatorThatIsLateAndTakesItsRefusalAsFinal) {
  coordinator_.refuse = true;
  std::future<absl::Status> worker = StartWorker();
  EXPECT_EQ(worker.wait_for(std::chrono::seconds(2)), std::future_status::timeout);
  Serve();
  EXPECT_EQ(worker.get(), absl::FailedPreconditionError("not wanted here"));
}

TEST_P(WorkerLoopTest, GivesUpOnACoordinatorThatStaysOutOfReach) {
  options_.patience_seconds = 0.2;
  EXPECT_THAT(MessageOf(StartWorker().get()), testing::HasSubstr("out of reach"));
}

[[noreturn]] void DieWithTwoRunners() {
  RunnerProcess idle;
  RunnerProcess paused;
  Must(ProbeTarget(idle, proto::TARGET_OPENCL, nullptr));
  Must(ProbeTarget(paused, proto::TARGET_OPENCL, nullptr));
  paused.SetPaused(true);
  raise(SIGKILL);
  std::abort();
}

TEST(RunnerDeathTest, RunnersEndWhenTheirParentIsKilledEvenIfPaused) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // The orphaned wardens become this process's children, so that it can wait for them.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  EXPECT_EXIT(DieWithTwoRunners(), testing::KilledBySignal(SIGKILL), "");
  const std::vector<pid_t> orphans = ChildProcesses();
  EXPECT_EQ(orphans.size(), 2);
  for (pid_t orphan : orphans) EXPECT_EQ(waitpid(orphan, nullptr, 0), orphan);
  EXPECT_THAT(ChildProcesses(), testing::IsEmpty());
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

TEST(LeaseQueueTest, ConfirmationsGoFirstAndThenTheOldestThatIsCompiled) {
  LeaseQueue queue;
  const auto first = std::make_shared<const Workload>(Workload{.key = "first"});
  const auto second = std::make_shared<const Workload>(Workload{.key = "second"});
  for (uint64_t id = 1; id <= 5; ++id) {
    auto lease = std::make_shared<HeldLease>();
    lease->id = id;
    lease->workload = id == 2 ? second : first;
    lease->request.set_purpose(id == 5 ? proto::PURPOSE_CONFIRM : proto::PURPOSE_SEARCH);
    queue.Add(lease, id == 1 ? LeaseQueue::Stage::kWaiting : LeaseQueue::Stage::kCompiled);
  }
  for (uint64_t id : {5, 3, 4}) EXPECT_EQ(queue.TakeToMeasure(*first)->id, id);
  queue.Drop([](const HeldLease& lease) { return lease.id == 1; });
  EXPECT_EQ(queue.TakeToMeasure(*first), nullptr);
  EXPECT_EQ(queue.AwaitWorkload([] {}), second);
}

}  // namespace
}  // namespace landrace
