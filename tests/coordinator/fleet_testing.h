// A dispatcher with made-up workers and a made-up clock, all on the test's thread.
#pragma once

#include <deque>
#include <list>

#include "coordinator/dispatcher.h"
#include "tests/coordinator/campaign_testing.h"

namespace landrace {

// It holds up to three leases, and answers one in each step.
struct MadeUpWorker {
  proto::JoinRequest self;
  std::function<proto::ReportRequest(const proto::Lease&)> answer = [](const proto::Lease& lease) {
    proto::ReportRequest report;
    *report.mutable_result() = FakeResult(lease.request());
    return report;
  };
  bool silent = false;
  std::string id;
  absl::Status refusal;
  bool polling = false;
  std::deque<proto::Lease> held;
  std::vector<std::string> loads;  // Each workload that it has changed to.
  int stored = 0;
};

class FleetTest : public testing::Test {
 protected:
  static constexpr double kStepSeconds = 0.25;

  FleetTest() {
    settings_.add_emitters("schedule");
    settings_.set_no_early_stop(true);
  }

  Campaign& Submit(int tasks, const std::string& text = kNormTask) {
    const std::vector<proto::Task> copies(tasks, ToProto(ParseTask(text, "t").value()));
    settings_.set_seed(stores_.size());
    stores_.push_back(
        Store::Create(folder_->path() / std::to_string(stores_.size()), settings_, copies).value());
    dispatcher_.Add(campaigns_.emplace_back(*stores_.back(), CampaignOptions()));
    return campaigns_.back();
  }

  MadeUpWorker& Hire(const proto::Device& device = FakeDevice(),
                     int protocol = proto::PROTOCOL_CURRENT) {
    MadeUpWorker& worker = workers_.emplace_back();
    worker.self.set_protocol(protocol);
    *worker.self.mutable_device() = device;
    Join(worker);
    return worker;
  }

  void Join(MadeUpWorker& worker) {
    const auto reply = dispatcher_.Join(worker.self);
    worker.refusal = reply.status();
    if (reply.ok()) worker.id = reply->worker_id();
  }

  void Poll(MadeUpWorker& worker) {
    if (std::exchange(worker.polling, true)) return;
    proto::TakeLeasesRequest request;
    request.set_worker_id(worker.id);
    request.set_count(3 - static_cast<int>(worker.held.size()));
    for (const proto::Lease& lease : worker.held) request.add_held(lease.id());
    dispatcher_.TakeLeases(request, [&](absl::StatusOr<proto::TakeLeasesReply> reply) {
      worker.polling = false;
      worker.refusal = reply.status();
      if (!reply.ok()) return;
      for (const uint64_t id : reply->cancelled()) {
        std::erase_if(worker.held, [&](const proto::Lease& lease) { return lease.id() == id; });
      }
      worker.held.insert(worker.held.end(), reply->leases().begin(), reply->leases().end());
    });
  }

  void Work(MadeUpWorker& worker) {
    if (worker.held.empty()) return;
    const proto::Lease lease = worker.held.front();
    if (worker.loads.empty() || worker.loads.back() != lease.workload()) {
      worker.loads.push_back(lease.workload());
    }
    proto::ReportRequest report = worker.answer(lease);
    if (worker.silent) return;
    worker.held.pop_front();
    report.set_worker_id(worker.id);
    report.set_lease(lease.id());
    if (report.has_result()) {
      report.mutable_result()->set_confirmed(lease.request().purpose() == proto::PURPOSE_CONFIRM);
    }
    dispatcher_.Report(report, [&](const absl::StatusOr<proto::ReportReply>& reply) {
      worker.stored += reply.ok() && reply->stored() ? 1 : 0;
    });
  }

  void Step() {
    dispatcher_.Tick(kStepSeconds);
    for (MadeUpWorker& worker : workers_) {
      if (!worker.silent && absl::IsNotFound(worker.refusal)) Join(worker);
      if (!worker.silent && worker.refusal.ok()) Work(worker);
      if (!worker.silent && worker.refusal.ok()) Poll(worker);
    }
    dispatcher_.Acknowledge();
    dispatcher_.Sweep();
    dispatcher_.AdvanceSearches();
    dispatcher_.Feed();
  }

  // Gives the steps that it took.
  int StepUntil(const std::function<bool()>& done) {
    int steps = 0;
    for (; !done() && steps < 2000; ++steps) Step();
    EXPECT_TRUE(done());
    return steps;
  }
  int Finish() {
    return StepUntil([&] { return dispatcher_.campaigns().empty(); });
  }
  void Pass(double seconds) {
    for (int step = 0; step < seconds / kStepSeconds; ++step) Step();
  }

  const TaskState& task(int index = 0, int campaign = 0) const {
    return stores_[campaign]->state().tasks()[index];
  }
  int Failures() const {
    int failures = 0;
    for (const proto::Candidate& one : task().candidates()) {
      failures += one.verdict() > proto::VERDICT_CORRECT ? 1 : 0;
    }
    return failures;
  }

  std::unique_ptr<PrivateFolder> folder_ = PrivateFolder::Create().value();
  proto::Settings settings_;
  std::vector<std::unique_ptr<Store>> stores_;
  std::list<Campaign> campaigns_;
  std::list<MadeUpWorker> workers_;
  WorkloadShelf shelf_;
  Dispatcher dispatcher_{{.vet_workers = true}, shelf_};
};

}  // namespace landrace
