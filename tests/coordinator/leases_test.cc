#include <gmock/gmock.h>

#include <filesystem>
#include <thread>

#include "coordinator/lease_table.h"
#include "coordinator/local_workers.h"
#include "coordinator/server.h"
#include "tests/coordinator/fake_worker.h"

namespace landrace {
namespace {

Instant AtSecond(int seconds) { return Instant() + std::chrono::seconds(seconds); }

class LeaseTableTest : public testing::Test {
 protected:
  LeaseTableTest() {
    table_.Add({.candidate = 7}, {});
    lease_ = table_.Take(first_, 5, AtSecond(0)).at(0).id();
  }

  LeaseTable table_{1000, Seconds(5)};
  std::string first_ = table_.Join("card", AtSecond(0));
  uint64_t lease_ = 0;
};

TEST_F(LeaseTableTest, KeepsALeaseWithAWorkerThatRenewsIt) {
  table_.Heartbeat(first_, {lease_}, AtSecond(4));
  table_.Expire(AtSecond(8));
  EXPECT_EQ(table_.unheld(), 0);
}

TEST_F(LeaseTableTest, GivesTheLeaseOfASilentWorkerToAnotherAndCountsItOnce) {
  table_.Expire(AtSecond(6));
  EXPECT_FALSE(table_.Knows(first_));
  const std::string second = table_.Join("card", AtSecond(6));
  EXPECT_NE(second, first_);
  EXPECT_EQ(table_.Take(second, 1, AtSecond(6)).at(0).id(), lease_);
  EXPECT_EQ(table_.Close(lease_).value().candidate, 7);
  EXPECT_FALSE(table_.Close(lease_));
  EXPECT_THAT(table_.Heartbeat(second, {lease_}, AtSecond(7)), testing::ElementsAre(lease_));
}

TEST_F(LeaseTableTest, FreesALeaseThatNeverReachedItsWorker) {
  table_.Heartbeat(first_, {}, AtSecond(4));
  table_.Expire(AtSecond(6));
  EXPECT_TRUE(table_.Knows(first_));
  EXPECT_EQ(table_.unheld(), 1);
}

TEST_F(LeaseTableTest, LetsAWorkerThatComesBackKeepWhatNobodyTook) {
  table_.Expire(AtSecond(6));
  const std::string again = table_.Join("card", AtSecond(7));
  EXPECT_THAT(table_.Heartbeat(again, {lease_}, AtSecond(7)), testing::IsEmpty());
  EXPECT_EQ(table_.unheld(), 0);
}

TEST(Server, TakesOnlyLoopbackAddresses) {
  for (const char* address : {"127.0.0.1:0", "localhost:7070", "[::1]:1", ""}) {
    EXPECT_TRUE(CheckListenAddress(address).ok()) << address;
  }
  for (const char* address : {"0.0.0.0:1", "[::]:1", "127.0.0.1.invalid:1", ":1", "127.0.0.1",
                              "127.0.0.1:65536", "127.0.0.1:-1"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(CheckListenAddress(address))) << address;
  }
}

TEST(Server, ReportsItsPortAndDoesNotShareIt) {
  Dispatcher first({}, Seconds(60));
  Dispatcher second({}, Seconds(60));
  const auto server = Server::Start("127.0.0.1:0", first).value();
  EXPECT_TRUE(FakeWorker(server->address()).Join().ok());
  EXPECT_FALSE(Server::Start(server->address(), second).ok());
}

TEST(Server, KeepsItsSocketPrivateAndRemovesIt) {
  Dispatcher dispatcher({}, Seconds(60));
  auto server = Server::Start("", dispatcher).value();
  const auto folder = std::filesystem::path(server->address().substr(5)).parent_path();
  EXPECT_EQ(std::filesystem::status(folder).permissions(), std::filesystem::perms::owner_all);
  server.reset();
  EXPECT_FALSE(std::filesystem::exists(folder));
}

TEST(Server, RefusesAnotherProtocolTargetOrModel) {
  Dispatcher dispatcher({}, Seconds(60));
  const auto server = Server::Start("", dispatcher).value();
  FakeWorker worker(server->address());
  EXPECT_TRUE(absl::IsFailedPrecondition(worker.Join(FakeDevice(), 99)));
  EXPECT_TRUE(absl::IsNotFound(worker.Take(0).status()));
  ASSERT_TRUE(worker.Join().ok());
  EXPECT_TRUE(absl::IsFailedPrecondition(worker.Join(FakeDevice("another model"))));
  proto::Device cuda = FakeDevice();
  cuda.set_target(proto::TARGET_CUDA);
  EXPECT_TRUE(absl::IsFailedPrecondition(worker.Join(cuda)));
}

TEST(Server, NeverAcknowledgesAResultThatWasNotMadeDurable) {
  Dispatcher dispatcher({}, Seconds(60));
  const auto server = Server::Start("", dispatcher).value();
  FakeWorker worker(server->address());
  ASSERT_TRUE(worker.Join().ok());
  dispatcher.Offer({}, "workload", {});
  const proto::Lease lease = worker.TakeOne();
  proto::Result large = FakeResult(lease.request());
  large.set_reason(std::string(8 << 20, 'x'));
  EXPECT_TRUE(absl::IsNotFound(worker.Report(lease.id() - 1, large)));
  std::thread failing_campaign([&] {
    while (dispatcher.Collect(Seconds(1)).answers.empty()) {
    }
    dispatcher.Close();
  });
  EXPECT_TRUE(absl::IsUnavailable(worker.Report(lease.id(), large)));
  failing_campaign.join();
}

TEST(LocalWorkers, AreRestartedOnlySoOftenWithoutAResult) {
  LocalWorkers workers({"/bin/sh", "-c", "exit 3"}, 1);
  absl::Status status;
  while (status.ok()) {
    status = workers.Tend(0);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  EXPECT_THAT(std::string(status.message()), testing::HasSubstr("4 times"));
  EXPECT_THAT(std::string(status.message()), testing::HasSubstr("exit status 3"));
}

}  // namespace
}  // namespace landrace
