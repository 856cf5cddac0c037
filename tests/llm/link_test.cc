#include <gmock/gmock.h>

#include <thread>

#include "emitters/calls/caps.h"
#include "emitters/calls/model_line.h"
#include "tests/archive/made_up_runs.h"
#include "tests/llm/fake_model.h"

namespace landrace {
namespace {

using Room = LlmLink::Room;
constexpr CallPurpose kForKernel = CallPurpose::kKernel;

class Links : public ::testing::Test {
 protected:
  Links() {
    settings_.add_emitters("llm");
    AddModel("openai:a");
  }

  void AddModel(const std::string& name, double output_usd = 100) {
    proto::ModelSettings& model = *llm_.add_models();
    model.set_name(name);
    model.set_input_usd(0);
    model.set_output_usd(output_usd);
    model.set_max_output_tokens(1000);
  }

  // Also as a resume, with the settings as they are now.
  void Open(int tasks = 1) {
    link_.reset();
    if (store_ == nullptr) {
      store_ = Store::Create(folder_->path() / "run", settings_, std::vector<proto::Task>(tasks))
                   .value();
      for (int task = 0; task < tasks; ++task) Append(BindingEvent(), task);
    }
    proto::Event event;
    *event.mutable_settings() = settings_;
    Append(event);
    link_ = LlmLink::Open(
                *store_, [this](const std::string& line) { told_ += line + "\n"; },
                FakeModels([this](const std::string& model, const ChatRequest& request) {
                  std::optional<ChatResult> result = answer_(model, request);
                  if (result) answered_.push_back(request);
                  return result;
                }))
                .value();
  }

  // Goes on from what the disk holds now, with no destructor run first.
  void Crash() {
    EXPECT_EQ(store_->Commit(), absl::OkStatus());
    const std::filesystem::path copy = store_->folder().string() + "-after";
    std::filesystem::copy(store_->folder(), copy, std::filesystem::copy_options::recursive);
    link_.reset();
    store_ = Store::OpenToWrite(copy).value();
    Open();
  }

  void Append(proto::Event event, int task = 0) {
    event.set_task(task);
    EXPECT_EQ(store_->Append(event), absl::OkStatus());
  }

  void Stop(int task) {
    proto::Event event;
    event.mutable_stop()->set_reason(proto::STOP_REASON_BUDGET);
    Append(event, task);
  }

  int64_t Propose(int64_t call, const std::string& emitter = "llm") {
    const int64_t id = store_->state().tasks()[0].candidates().size() + 1;
    proto::Event event = ProposalEvent(id);
    event.mutable_proposal()->set_emitter(emitter);
    event.mutable_proposal()->set_call(call);
    Append(event);
    return id;
  }

  void Always(const std::optional<ChatResult>& result) {
    answer_ = [result](const std::string& /*model*/, const ChatRequest& /*request*/) {
      return result;
    };
  }

  int64_t Ask(int task = 0, const std::string& text = "parent") {
    return link_->Ask({.task = task, .prompt = {"role", "task", text}, .context = "mine"}).value();
  }

  int AskAll(int task = 0) {
    int asked = 0;
    for (; link_->RoomFor(task, kForKernel) == Room::kNow; ++asked) Ask(task);
    return asked;
  }

  void Tend(int times = 1) {
    for (int i = 0; i < times; ++i) EXPECT_EQ(link_->Tend(), absl::OkStatus());
  }

  void TendUntil(const std::function<bool()>& done) {
    for (; !done(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) Tend();
  }

  std::vector<LlmReply> Replies(int task = 0) { return link_->Replies(task, kForKernel).value(); }

  void Exhaust(int task = 0) {
    while (link_->RoomFor(task, kForKernel) != Room::kNever ||
           link_->InFlight(task, kForKernel) > 0) {
      AskAll(task);
      EXPECT_EQ(PassedCap(llm_, RunCost(store_->state(), Log(), true)), "");
      Tend();
      for (const LlmReply& reply : Replies(task))
        link_->Settle(reply.call, "no kernel").IgnoreError();
    }
  }

  CallLog Log() const { return CallLog::Read(*store_).value(); }

  const ChatResult reply_{.text = "kernel", .usage = TokenUsage{.input = 50, .output = 500}};
  std::unique_ptr<PrivateFolder> folder_ = PrivateFolder::Create().value();
  proto::Settings settings_;
  proto::LlmSettings& llm_ = *settings_.mutable_llm();
  FakeAnswer answer_ = [this](const std::string& /*model*/, const ChatRequest& /*request*/) {
    return reply_;
  };
  std::vector<ChatRequest> answered_;
  std::string told_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<LlmLink> link_;
};

TEST_F(Links, APaidReplySurvivesCrashesAndBecomesOneCandidate) {
  Open();
  const int64_t call = Ask();
  Tend();
  Crash();
  ASSERT_EQ(Replies().size(), 1);
  EXPECT_EQ(Replies()[0].text + Replies()[0].context, "kernelmine");
  const int64_t candidate = Propose(call);
  Crash();
  Tend();
  EXPECT_TRUE(Replies().empty());
  EXPECT_EQ(Log().at(call).settlement.candidate(), candidate);
  EXPECT_EQ(answered_.size(), 1);
  EXPECT_DOUBLE_EQ(Log().cost().usd(), 0.05);
}

TEST_F(Links, AnAttemptThatACrashLosesCountsAsItsWorstAndIsMadeAgain) {
  Always(std::nullopt);
  Open();
  Ask();
  Crash();
  EXPECT_DOUBLE_EQ(Log().cost().usd(), 0.1);
  Always(reply_);
  Tend(2);
  EXPECT_EQ(Replies().size(), 1);
  EXPECT_EQ(Log().cost().calls(), 2);
}

TEST_F(Links, CapsHoldWithCallsInFlightAndAcrossResumes) {
  llm_.set_max_usd(0.26);
  Open();
  Exhaust();
  EXPECT_EQ(answered_.size(), 4);
  EXPECT_THAT(told_, ::testing::HasSubstr("--max-usd"));
  Open();
  Exhaust();
  EXPECT_EQ(answered_.size(), 4);
  llm_.clear_max_usd();
  llm_.set_max_tokens(5 * 550 + 1200);
  Open();
  Exhaust();
  EXPECT_EQ(answered_.size(), 6);
  llm_.clear_max_tokens();
  llm_.set_max_calls(9);
  Open();
  Exhaust();
  EXPECT_EQ(answered_.size(), 9);
}

TEST_F(Links, ASmallCapLowersTheLimitOnOutput) {
  llm_.mutable_models(0)->clear_max_output_tokens();
  llm_.set_max_usd(0.5);
  Open();
  Ask();
  Tend();
  EXPECT_THAT(answered_.at(0).max_output_tokens,
              ::testing::AllOf(::testing::Gt(4000), ::testing::Le(5000)));
}

TEST_F(Links, TasksShareACapAndInheritWhatOthersLeave) {
  llm_.set_max_calls(9);
  Open(3);
  Exhaust(0);
  EXPECT_EQ(answered_.size(), 3);
  Stop(0);
  Stop(1);
  Exhaust(2);
  EXPECT_EQ(answered_.size(), 9);
}

TEST_F(Links, NoMoreIsBoughtThanCanBeEvaluatedAndWhatIsBoughtIsStored) {
  settings_.set_evaluations(3);
  Open();
  EXPECT_EQ(AskAll(), 3);
  Stop(0);
  EXPECT_TRUE(link_->Draining());
  Tend();
  EXPECT_FALSE(link_->Draining());
  EXPECT_EQ(Replies().size(), 3);
}

TEST_F(Links, AModelThatNeverGivesAKernelIsGivenUp) {
  llm_.set_concurrency(1);
  Open();
  Exhaust();
  EXPECT_EQ(answered_.size(), 20);
  EXPECT_THAT(told_, ::testing::HasSubstr("20 in a row gave no kernel"));
}

TEST_F(Links, AnAdaptationIsLoggedCostsNothingAndOutlastsAResume) {
  answer_ = [this](const std::string& /*model*/, const ChatRequest& request) {
    return request.quirks.contains("seed")
               ? reply_
               : ChatResult{.kind = ChatResult::Kind::kAdapt, .quirk = "seed"};
  };
  Open();
  Ask();
  Tend(2);
  EXPECT_THAT(told_, ::testing::HasSubstr("leave out 'seed'"));
  Open();
  Ask();
  Tend();
  EXPECT_EQ(answered_.size(), 3);
  EXPECT_EQ(Replies().size(), 2);
  EXPECT_EQ(Log().cost().calls(), 2);
}

TEST_F(Links, AnOverflowLowersTheOutputAndThenThePrompt) {
  answer_ = [this](const std::string& /*model*/, const ChatRequest& request) {
    const bool fits = EstimateTokens(request.prompt.varying) + request.max_output_tokens <= 1500;
    return fits ? reply_ : ChatResult{.kind = ChatResult::Kind::kOverflow, .context_tokens = 1500};
  };
  Open();
  Ask(0, std::string(2400, 'x'));
  Ask(0, std::string(6000, 'x'));
  Tend(3);
  ASSERT_EQ(Replies().size(), 2);
  EXPECT_EQ(Replies()[0].kind, LlmReply::Kind::kWhole);
  EXPECT_EQ(Replies()[1].kind, LlmReply::Kind::kFailed);
  EXPECT_EQ(link_->PromptTokens(), 1000);
}

TEST_F(Links, AWrongKeyEndsTheRunAtOnceAndTheCallIsKept) {
  Always(ChatResult{.kind = ChatResult::Kind::kFatal, .detail = "401"});
  Open();
  Ask();
  EXPECT_EQ(link_->Tend(), absl::FailedPreconditionError("openai:a: 401"));
  Always(reply_);
  Open();
  Tend(2);
  EXPECT_EQ(Replies().size(), 1);
  EXPECT_EQ(Log().cost().calls(), 1);
}

TEST_F(Links, AServerThatIsDownCostsNothingAndOthersGoOn) {
  Always(ChatResult{.kind = ChatResult::Kind::kPassing, .detail = "refused"});
  llm_.set_patience_seconds(0.02);
  llm_.set_max_calls(1);
  settings_.add_emitters("schedule");
  Open();
  Ask();
  TendUntil([&] { return !link_->CheckPatience().ok(); });
  EXPECT_EQ(link_->CheckPatience(), absl::UnavailableError("openai:a stays down: refused"));
  EXPECT_EQ(link_->RoomFor(0, kForKernel), Room::kLater);
  EXPECT_EQ(Log().cost().calls(), 0);
  Propose(0, "schedule");
  Propose(0, "schedule");
  EXPECT_EQ(link_->RoomFor(0, kForKernel), Room::kNever);
  EXPECT_EQ(link_->InFlight(0, kForKernel), 0);

  AddModel("openai:b");
  answer_ = [this](const std::string& model, const ChatRequest& /*request*/) {
    return model == "openai:b" ? reply_ : ChatResult{.kind = ChatResult::Kind::kPassing};
  };
  Open();
  TendUntil([&] { return !Replies().empty(); });
  EXPECT_EQ(Replies()[0].model, "openai:b");
}

TEST_F(Links, PatienceEndsWhenTheOnlyModelThatTheCapCanPayForIsDown) {
  AddModel("openai:free", 0);
  llm_.set_max_usd(0.01);
  llm_.set_patience_seconds(0.02);
  Always(ChatResult{.kind = ChatResult::Kind::kPassing, .detail = "refused"});
  Open();
  Ask();
  TendUntil([&] { return !link_->CheckPatience().ok(); });
  EXPECT_EQ(link_->CheckPatience(), absl::UnavailableError("openai:free stays down: refused"));
}

TEST_F(Links, APromptThatMakesTheServerFailGivesWayToTheNext) {
  answer_ = [this](const std::string& /*model*/, const ChatRequest& request) {
    const ChatResult error{
        .kind = ChatResult::Kind::kPassing, .server_erred = true, .retry_seconds = 0.001};
    return request.prompt.varying == "poison" ? error : reply_;
  };
  Open();
  Ask(0, "poison");
  Tend();
  Ask();
  TendUntil([&] { return Replies().size() == 2; });
  EXPECT_EQ(Replies()[0].kind, LlmReply::Kind::kFailed);
  EXPECT_EQ(Replies()[1].kind, LlmReply::Kind::kWhole);
  EXPECT_EQ(Log().cost().calls(), 1);
}

TEST_F(Links, AResumeDoesNotRepeatTheFirstPromptsIfTheyWereRejected) {
  answer_ = [](const std::string& /*model*/, const ChatRequest& request) {
    const ChatResult rejection{.kind = ChatResult::Kind::kRejected, .detail = "400"};
    return request.prompt.varying == "quick" ? std::optional(rejection) : std::nullopt;
  };
  Open();
  Ask(0, "slow");
  Ask(0, "quick");
  EXPECT_EQ(link_->Tend(), absl::FailedPreconditionError("openai:a: 400"));
  Open();
  EXPECT_EQ(link_->InFlight(0, kForKernel), 0);
  EXPECT_EQ(Log().cost().calls(), 0);
}

TEST_F(Links, ConcurrencyIsSharedWithTasksYetToBeginAndHoldsForFilesToo) {
  llm_.mutable_models(0)->set_name("dir:" + (folder_->path() / "mail").string());
  llm_.set_concurrency(4);
  store_ = Store::Create(folder_->path() / "run", settings_, std::vector<proto::Task>(3)).value();
  link_ = LlmLink::Open(*store_, nullptr).value();
  for (int task = 0; task < 3; ++task) {
    Append(BindingEvent(), task);
    EXPECT_EQ(AskAll(task), task < 2 ? 2 : 1);
  }
  const std::filesystem::directory_iterator files(folder_->path() / "mail");
  EXPECT_EQ(std::distance(files, {}), 4);
}

TEST_F(Links, TheBanditPrefersGainAndThenThriftAndHoldsAcrossAResume) {
  AddModel("openai:dear", 2000);
  AddModel("openai:poor");
  Open();
  std::map<std::string, int> calls;
  for (double ms = 9; calls["all"]++ < 90; ms *= 0.98) {
    Ask();
    Tend();
    const LlmReply reply = Replies().at(0);
    ++calls[reply.model];
    Append(ResultEvent(Propose(reply.call), reply.model == "openai:poor"
                                                ? MadeUpFailure(proto::VERDICT_WRONG)
                                                : MadeUpResult(ms)));
  }
  Tend();
  EXPECT_GT(calls["openai:a"], calls["openai:poor"]);
  const CallLog before = Log();
  EXPECT_GT(before.Weight("openai:a"), before.Weight("openai:dear"));
  EXPECT_GT(before.Weight("openai:dear"), before.Weight("openai:poor"));
  Crash();
  Tend();
  EXPECT_EQ(Log().Weight("openai:a"), before.Weight("openai:a"));
}

TEST(ModelLines, BackOffGrowsAndHeedsTheServer) {
  ModelLine line({}, std::make_unique<FakeChatModel>("", nullptr), 0);
  double now = 0;
  for (const double wait : {0.5, 1.0, 2.0, 4.0, 8.0, 8.0}) {
    line.Fail(now, 0, 1);
    EXPECT_FALSE(line.Ready(now + wait - 0.01, 0));
    now += wait;
    EXPECT_TRUE(line.Ready(now, 0));
    EXPECT_FALSE(line.Ready(now, 1));
  }
  line.Fail(now, 100, 1);
  EXPECT_FALSE(line.Ready(now + 99, 0) || line.down());
  line.Fail(301, 0, 1);
  EXPECT_TRUE(line.down());
  line.Succeed();
  EXPECT_TRUE(line.Ready(301, 5) && !line.down());
}

}  // namespace
}  // namespace landrace
