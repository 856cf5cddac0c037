// usage: made_up_campaign RUN TEXT [CROWD]
//
// Writes a run with one task of each outcome, for the browser's tests. TEXT goes wherever a user, a
// worker or a model can put one. The last task has CROWD more candidates.
#include <fmt/format.h>

#include "archive/store.h"
#include "task/files/task_file.h"
#include "task/task_proto.h"
#include "tests/archive/made_up_runs.h"

namespace landrace {
namespace {

constexpr const char* kDoubling = R"(
name: double
dims: {n: 250000}
inputs: {x: "f32[n]"}
compute: y = x * 2
outputs: [y]
)";

constexpr const char* kHeader =
    "/* landrace\nlaunch: [{kernel: k, grid: [n], block: [1], args: [x, y]}]\n*/\n";

class Chronicle {
 public:
  Chronicle(Store& store, std::string text) : store_(store), text_(std::move(text)) {}

  // A faster kernel, among failures and one that still waits. The limit is 1 ms.
  void Faster() {
    Begin(0);
    Evaluate(MadeUpResult(10), 0, "schedule", "first\nsecond\nthird\n");
    Evaluate(MadeUpResult(5, /*work=*/1), 1, "schedule", "first\nother\nthird\n");
    Evaluate(Failure(proto::VERDICT_COMPILE_ERROR), 2, "llm", text_);
    Evaluate(MadeUpResult(1.25, /*work=*/2), 2, "tune", "first\nother\nthird\n" + text_);
    Evaluate(MadeUpResult(20, /*work=*/3), 4, "tune", "slow\n");
    Propose(4, "tune", "waiting\n");
    Crown(4, 1.6);
  }

  void NoFaster() {
    Begin(1);
    Evaluate(MadeUpResult(10), 0, "schedule", "plain\n");
    Crown(1, 10);
  }

  void Failed() {
    Begin(2);
    Evaluate(Failure(proto::VERDICT_WRONG), 0, "schedule", "wrong\n");
    proto::Event event;
    event.mutable_finish()->set_failure(text_);
    Log(event);
  }

  void Unfinished(int crowd) {
    Begin(4);
    // The baseline, which by chance ran ahead of its own second timing.
    Evaluate(MadeUpResult(8), 0, "schedule", "crowd\n");
    for (int i = 1; i <= crowd; ++i) Evaluate(MadeUpResult(10 + i), 0, "schedule", "crowd\n");
  }

  const absl::Status& status() const { return status_; }

 private:
  void Log(proto::Event event) {
    event.set_task(task_);
    event.set_search_seconds(0.5 * last_id_);
    status_.Update(store_.Append(event));
  }

  void Begin(int task) {
    task_ = task;
    last_id_ = 0;
    proto::Event event = BindingEvent();
    event.mutable_binding()->set_baseline("reference " + text_);
    proto::Device& device = *event.mutable_binding()->mutable_device();
    device.set_name(text_);
    device.mutable_ceilings()->set_copy_bytes_per_second(2e9);
    device.mutable_ceilings()->set_read_bytes_per_second(2e9);
    device.mutable_ceilings()->set_f32_flops_per_second(1e12);
    Log(event);
  }

  void Propose(int64_t parent, const std::string& emitter, const std::string& body) {
    proto::Event event = ProposalEvent(++last_id_, parent);
    proto::Proposal& proposal = *event.mutable_proposal();
    proposal.set_emitter(emitter);
    proposal.set_arm("step");
    proposal.set_idea(text_);
    proposal.set_schedule("schedule " + text_);
    (*proposal.mutable_genome())[text_] = std::to_string(last_id_);
    proposal.mutable_kernel()->set_source(kHeader + body);
    Log(event);
  }

  void Evaluate(proto::Result result, int64_t parent, const std::string& emitter,
                const std::string& body) {
    Propose(parent, emitter, body);
    result.mutable_profile()->set_bottleneck(proto::BOTTLENECK_LATENCY);
    result.mutable_profile()->set_evidence(text_);
    result.mutable_profile()->set_occupancy(0.125);
    Log(ResultEvent(last_id_, result));
  }

  proto::Result Failure(proto::Verdict verdict) const {
    proto::Result result = MadeUpFailure(verdict);
    result.set_reason(text_);
    return result;
  }

  void Crown(int64_t id, double ms) {
    proto::Event event;
    event.mutable_stop()->set_reason(proto::STOP_REASON_BUDGET);
    Log(event);
    proto::Result result = MadeUpResult(ms, 0, /*noise=*/0.01);
    result.add_notes(text_);
    proto::Comparison& comparison = *result.mutable_comparison();
    comparison.set_speedup(10 / ms);
    comparison.set_low(9.9 / ms);
    comparison.set_high(10.1 / ms);
    comparison.set_faster(ms < 10);
    Log(ResultEvent(id, result, /*again=*/true));
    event.mutable_finish()->set_winner(id);
    Log(event);
  }

  Store& store_;
  const std::string text_;
  int task_ = 0;
  int64_t last_id_ = 0;
  absl::Status status_;
};

absl::Status WriteCampaign(const std::string& folder, const std::string& text, int crowd) {
  LR_ASSIGN_OR_RETURN(const Task task, ParseTask(kDoubling, "double.yaml"));
  std::vector<proto::Task> tasks;
  for (const std::string name : {text.c_str(), "level", "broken", "queued", "crowded"}) {
    tasks.emplace_back(ToProto(task)).set_name(name);
  }
  LR_ASSIGN_OR_RETURN(const auto store, Store::Create(folder, {}, tasks));
  Chronicle chronicle(*store, text);
  chronicle.Faster();
  chronicle.NoFaster();
  chronicle.Failed();
  chronicle.Unfinished(crowd);
  LR_RETURN_IF_ERROR(chronicle.status());
  return store->Commit();
}

}  // namespace
}  // namespace landrace

int main(int argc, char** argv) {
  const absl::Status status =
      argc < 3 ? absl::InvalidArgumentError("give RUN and TEXT")
               : landrace::WriteCampaign(argv[1], argv[2], argc > 3 ? std::stoi(argv[3]) : 0);
  if (status.ok()) return 0;
  fmt::print(stderr, "made_up_campaign: {}\n", std::string(status.message()));
  return 1;
}
