// Searches by the real emitters, with made-up times in place of a device.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "knowledge/advice.h"
#include "knowledge/knowledge_base.h"
#include "knowledge/learning.h"
#include "tests/archive/made_up_runs.h"
#include "tests/fake_devices.h"

namespace landrace {

// A task file of one input `x` and one output `y`.
std::string OneLineTaskText(const std::string& type, const std::string& compute,
                            const std::string& name = "t");
Task OneLineTask(const std::string& type, const std::string& compute,
                 const std::string& name = "t");
Task LongSoftmax(int columns = 32768);

using MadeUpDevice = std::function<proto::Result(const proto::Proposal&)>;

// Of 1 ms for a row that is kept in shared memory, without asynchronous copies, by blocks of 128
// threads, with streaming stores. The generator guesses none of that. It is bound by latency unless
// the row is kept.
proto::Result MadeUpSoftmaxTime(const proto::Proposal& proposal);

class MadeUpSearch final : Advisor {
 public:
  // With `knowledge`, the search is advised from that folder.
  explicit MadeUpSearch(Task searched, const std::filesystem::path& knowledge = {},
                        const proto::Device& device = FakeHopper());

  // The given kernel or the plain program first, and then what the emitters propose.
  MadeUpSearch& Run(int evaluations, const MadeUpDevice& evaluate = MadeUpSoftmaxTime,
                    const std::vector<std::string>& emitters = {"recall", "schedule", "tune"});
  const proto::Proposal& Best() const { return proposals[run.task().Leader()->id() - 1]; }
  // 0 if there is none.
  int64_t FirstWithin(double ms) const;
  SearchLog Log(const std::string& run_id) const;
  void Teach(const std::filesystem::path& folder, const std::string& run_id = "run") const;

  const Task task;
  MadeUpRun run;
  std::vector<proto::Proposal> proposals;
  Advice advice;

 private:
  const Advice& Advise(const Task&, const proto::Device&) override { return advice; }

  bool advised_;
};

// Its folder starts out missing.
class KnowledgeTest : public testing::Test {
 protected:
  proto::KnowledgeStats Stats() const {
    return Records::OpenToRead(folder_).value()->Stats().value();
  }
  proto::QueryReply Ask(const proto::QueryRequest& request, Embedder* embedder = nullptr) const {
    return KnowledgeBase::Open(folder_, embedder).value()->Query(request).value();
  }
  proto::QueryReply Ask(const std::string& text, Embedder* embedder = nullptr) const {
    proto::QueryRequest request;
    request.set_text(text);
    return Ask(request, embedder);
  }

  const std::unique_ptr<PrivateFolder> scratch_ = PrivateFolder::Create().value();
  const std::filesystem::path root_ = scratch_->path();
  const std::filesystem::path folder_ = root_ / "knowledge";
};

}  // namespace landrace
