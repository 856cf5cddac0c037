// A campaign on a thread of its own, for fake workers to serve.
#pragma once

#include <gmock/gmock.h>

#include <future>

#include "coordinator/coordinator.h"
#include "coordinator/server.h"
#include "task/files/task_file.h"
#include "task/task_proto.h"
#include "tests/archive/made_up_runs.h"
#include "tests/coordinator/fake_worker.h"

namespace landrace {

// It moves 8 MiB, which takes the fake device 0.0084 ms.
constexpr const char* kNormTask =
    "name: norm\ninputs: {x: \"f32[512, 2048]\"}\n"
    "compute: y = x * rsqrt(mean(x * x, -1))\noutputs: [y]\n";

class CampaignTest : public testing::Test {
 protected:
  CampaignTest() { settings_.add_emitters("schedule"); }
  ~CampaignTest() override { Interrupt(); }

  void Create(const std::vector<std::string>& texts = {kNormTask}) {
    std::vector<proto::Task> tasks;
    tasks.reserve(texts.size());
    for (const std::string& text : texts) tasks.push_back(ToProto(ParseTask(text, "t").value()));
    store_ = Store::Create(folder_->path(), settings_, tasks).value();
  }
  void CreateFrom(const Task& task) {
    store_ = Store::Create(folder_->path(), settings_, {ToProto(task)}).value();
  }

  void Resume() {
    store_.reset();
    store_ = Store::OpenToWrite(folder_->path()).value();
    ASSERT_TRUE(PrepareToResume(*store_, settings_).ok());
  }

  // Starts the campaign on a thread of its own, and gives a worker that has joined it.
  std::unique_ptr<FakeWorker> Start(Seconds lease_timeout = Seconds(600)) {
    server_.reset();
    coordinator_ = std::make_unique<Coordinator>(DispatchRules{lease_timeout.count()});
    server_ = Server::Start({}, *coordinator_).value();
    interrupted_ = false;
    campaign_ = std::async(std::launch::async, [this] {
      Campaign campaign(*store_, {.errand = errand_});
      absl::Status status = coordinator_->Run(campaign, [this] {
        return interrupted_ ? absl::CancelledError("interrupted") : absl::OkStatus();
      });
      if (status.ok()) coordinator_->Dismiss();
      coordinator_->Close();
      return status;
    });
    return NewWorker();
  }

  std::unique_ptr<FakeWorker> NewWorker() {
    auto worker = std::make_unique<FakeWorker>(server_->address());
    EXPECT_EQ(worker->Join(device_), absl::OkStatus());
    return worker;
  }

  std::vector<proto::Request> RunToEnd(
      const std::function<proto::Result(const proto::Request&)>& evaluate = FakeResult) {
    std::vector<proto::Request> requests = Start()->Serve(evaluate);
    EXPECT_EQ(campaign_.get(), absl::OkStatus());
    return requests;
  }

  void Interrupt() {
    interrupted_ = true;
    if (campaign_.valid()) {
      EXPECT_TRUE(absl::IsCancelled(campaign_.get()));
    }
  }

  const TaskState& task(int index = 0) const { return store_->state().tasks()[index]; }
  std::string SourceOf(int64_t id) const {
    return store_->ProposalOf(*task().Find(id))->kernel().source();
  }

  std::unique_ptr<PrivateFolder> folder_ = PrivateFolder::Create().value();
  proto::Settings settings_;
  proto::Device device_ = FakeDevice();
  std::unique_ptr<Store> store_;
  const Errand* errand_ = nullptr;
  std::unique_ptr<Coordinator> coordinator_;
  std::unique_ptr<Server> server_;
  std::atomic<bool> interrupted_ = false;
  std::future<absl::Status> campaign_;
};

}  // namespace landrace
