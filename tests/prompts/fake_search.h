// A search with a real store, link and emitters, but a fake model and a fake device.
#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <deque>
#include <optional>

#include "emitters/llm.h"
#include "emitters/portfolio.h"
#include "emitters/registry.h"
#include "prompts/pool.h"
#include "task/task_proto.h"
#include "tests/archive/made_up_runs.h"
#include "tests/fake_devices.h"
#include "tests/llm/fake_model.h"
#include "tests/task/scratch_folder.h"
#include "tests/task/small_tasks.h"

namespace landrace {

// The fake device reads its time from it, and rejects one that says "broken".
inline std::string FakeTimedKernel(const std::string& ms, const std::string& params = "") {
  return fmt::format(
      "/* landrace\n{}launch:\n  - {{kernel: k, grid: [1], block: [1], args: [x, y]}}\n*/\n"
      "__kernel void k(__global const float* x, __global float* y) {{\n  y[0] = TILE + "
      "ms({});\n}}\n",
      params, ms);
}

inline std::string FakeFileReply(const std::string& source, const std::string& idea = "an idea") {
  return fmt::format("IDEA: {}\n```opencl\n{}```\n", idea, source);
}

class FakeModelSearch : public testing::Test {
 protected:
  FakeModelSearch() {
    settings_.mutable_llm()->add_models()->set_name("openai:fake");
    settings_.mutable_llm()->set_concurrency(1);
    settings_.mutable_llm()->set_no_evolution(true);
    settings_.add_emitters("llm");
  }

  void Start(const std::string& anchor = FakeTimedKernel("10")) {
    store_ = Store::Create(folder_ / "run", settings_, {ToProto(task_)}).value();
    proto::Event event;
    *event.mutable_binding()->mutable_device() = FakeDevice();
    event.mutable_binding()->mutable_anchor()->set_source(anchor);
    ASSERT_EQ(store_->Append(event), absl::OkStatus());
    proto::Proposal proposal;
    proposal.set_id(1);
    proposal.set_opening(true);
    proposal.mutable_kernel()->set_target(proto::TARGET_OPENCL);
    proposal.mutable_kernel()->set_source(anchor);
    Evaluate(proposal);
    Resume();
  }

  void Resume() {
    portfolio_.reset();
    link_.reset();
    ASSERT_EQ(store_->Commit(), absl::OkStatus());
    store_.reset();
    store_ = Store::OpenToWrite(folder_ / "run").value();
    proto::Event event;
    *event.mutable_settings() = settings_;
    ASSERT_EQ(store_->Append(event), absl::OkStatus());
    const auto answer = [this](const std::string&, const ChatRequest& request) {
      return Answer(request.prompt);
    };
    link_ = LlmLink::Open(
                *store_, [](const std::string&) {}, FakeModels(answer))
                .value();
    view_.emplace(SearchView{task_, state(),
                             [this](const auto& each) { return store_->ProposalOf(each); },
                             advisor_, store_.get(), 0, link_.get()});
    portfolio_.emplace(state());
    for (const std::string& name : settings_.emitters()) {
      portfolio_->Add(name, MakeEmitter(name, *view_).value());
    }
  }

  std::optional<ChatResult> Answer(const ChatPrompt& prompt) {
    std::deque<ChatResult>& queue = prompt.system.starts_with("You improve") ? meta_ : replies_;
    if (queue.empty()) return std::nullopt;
    (&queue == &meta_ ? meta_prompts_ : prompts_).push_back(prompt.stable + prompt.varying);
    ChatResult result = queue.front();
    queue.pop_front();
    return result;
  }

  void Reply(const std::string& text) { replies_.push_back({.text = text}); }

  void Evaluate(const proto::Proposal& proposal) {
    proto::Event event;
    *event.mutable_proposal() = proposal;
    ASSERT_EQ(store_->Append(event), absl::OkStatus());
    const proto::Kernel& kernel = proposal.kernel();
    const std::string& source = kernel.source();
    proto::Result result = MadeUpFailure(proto::VERDICT_COMPILE_ERROR);
    result.set_reason("kernel.cl:6: it is broken");
    if (source.find("broken") == std::string::npos) {
      const double ms = std::stod(source.substr(source.find("ms(") + 3));
      const bool tuned = kernel.params().contains("TILE") && kernel.params().at("TILE") == 8;
      result = MadeUpResult(tuned ? ms / 2 : ms, static_cast<int>(ms) % 4);
      result.mutable_profile()->set_bandwidth_share(1 / ms);
    }
    ASSERT_EQ(store_->Append(ResultEvent(proposal.id(), result)), absl::OkStatus());
  }

  // Until the search only waits for the model, or has nothing more.
  void Search() {
    for (int idle = 0; idle < 8; ++idle) {
      ASSERT_EQ(link_->Tend(), absl::OkStatus());
      const size_t answered = prompts_.size();
      const std::optional<proto::Proposal> next = portfolio_->Next(rng_).value();
      if (next) Evaluate(*next);
      if (next || prompts_.size() > answered) idle = 0;
    }
  }

  const TaskState& state() const { return store_->state().tasks()[0]; }
  int64_t candidates() const { return state().candidates().size(); }
  proto::Proposal Proposed(int64_t id) const {
    return store_->ProposalOf(state().candidates()[static_cast<int>(id) - 1]).value();
  }
  PromptPool Pool() const {
    PromptPool pool;
    EXPECT_EQ(pool.CatchUp(*store_), absl::OkStatus());
    return pool;
  }

  ScratchFolder folder_;
  Task task_ = MustParse(TaskText("x: 'f32[8]'", "y = x + 1"));
  proto::Settings settings_;
  Advisor* advisor_ = nullptr;
  Rng rng_{1};
  std::deque<ChatResult> replies_, meta_;
  std::vector<std::string> prompts_, meta_prompts_;  // Those that were answered.
  std::unique_ptr<Store> store_;
  std::unique_ptr<LlmLink> link_;
  std::optional<SearchView> view_;
  std::optional<Portfolio> portfolio_;
};

}  // namespace landrace
