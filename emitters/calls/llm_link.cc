#include "emitters/calls/llm_link.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "archive/fitness.h"
#include "emitters/calls/caps.h"
#include "emitters/calls/exchange.h"
#include "llm/providers.h"

namespace landrace {
namespace {

constexpr int kCallsForATask = 4;
constexpr int kMostFruitlessCalls = 20;

std::string PurposeWord(CallPurpose purpose) {
  return purpose == CallPurpose::kKernel      ? "kernel"
         : purpose == CallPurpose::kEvolution ? "evolution"
                                              : "reflection";
}

bool IsCallOf(const CallRecord& call, int task, CallPurpose purpose) {
  return call.asked.task() == task && call.asked.purpose() == PurposeWord(purpose);
}

// A new record counts in full, and a correct kernel for a little, the less the slower it is.
double GainOfCall(const TaskState& task, const proto::Candidate& candidate) {
  const double fitness = Fitness(candidate.search());
  if (fitness == 0) return 0;
  double record = 1;
  for (int64_t id = 1; id < candidate.id(); ++id) {
    record = std::max(record, Fitness(task.Find(id)->search()));
  }
  return std::max(std::log(fitness / record), 0.0) + 0.05 * std::min(fitness / record, 1.0);
}

class StoredLlmLink final : public LlmLink {
 public:
  StoredLlmLink(Store& store, CallLog log, std::vector<ModelLine> lines, Teller tell)
      : store_(store), exchange_(store, std::move(log), std::move(lines), std::move(tell)) {}

  absl::Status Recover() {
    LR_RETURN_IF_ERROR(SettleProposed());
    return exchange_.Recover();
  }

  absl::Status Tend() override {
    LR_RETURN_IF_ERROR(exchange_.Receive());
    LR_RETURN_IF_ERROR(SettleProposed());
    LR_RETURN_IF_ERROR(RewardModels());
    if (Draining() && std::all_of(run().tasks().begin(), run().tasks().end(),
                                  [](const TaskState& task) { return task.finished(); })) {
      Tell("llm: waiting for the replies that are paid for; Ctrl-C gives them up");
    }
    return exchange_.Send();
  }

  absl::Status CheckPatience() const override {
    std::vector<std::string> files;
    bool waits = false;
    for (const int64_t id : log().open()) {
      const CallRecord& call = log().at(id);
      if (!exchange_.IsWanted(call)) continue;
      waits = true;
      if (!call.in_flight) continue;
      if (call.sent.place().empty() && !exchange_.LineOf(id).down()) return absl::OkStatus();
      if (!call.sent.place().empty()) files.push_back(call.sent.place());
    }
    if (waits && exchange_.AllAreDown()) return absl::UnavailableError(DownText());
    const double patience = settings().patience_seconds();
    if (files.empty() || patience <= 0 || exchange_.QuietSeconds() < patience) {
      return absl::OkStatus();
    }
    return absl::DeadlineExceededError(
        fmt::format("these requests wait for their answers:\n  {}\n", fmt::join(files, "\n  ")));
  }

  bool Draining() const override {
    return Count(log().open(), [](const CallRecord& call) {
             return call.in_flight && call.sent.place().empty();
           }) > 0;
  }

  Store& store() const override { return store_; }
  void Tell(const std::string& line) override { exchange_.TellOnce(line); }

  Room RoomFor(int task, CallPurpose purpose) override {
    if (const std::string why = WhyNever(task, purpose); !why.empty()) {
      exchange_.TellOnce("llm: " + why);
      return Room::kNever;
    }
    const auto own = [&](const CallRecord& call) { return IsCallOf(call, task, purpose); };
    const int held = Count(log().open(), own) + Count(log().unsettled(), own);
    if (purpose != CallPurpose::kKernel) return held == 0 ? Room::kNow : Room::kLater;
    if (!IsSearching(task)) return Room::kNever;
    const TaskState& state = run().tasks()[task];
    const int64_t evals = run().settings().evaluations();
    // A prompt that would only queue is better written later, from later results.
    const int queued =
        Count(log().open(), [&](const CallRecord& call) { return own(call) && !call.in_flight; });
    const bool later = queued > 0 || held >= CallsForEachTask() ||
                       (evals > 0 && state.candidates().size() + held >= evals) ||
                       !SpentShare(run(), log(), task, true).empty();
    return later ? Room::kLater : Room::kNow;
  }

  int PromptTokens() const override {
    int most = settings().prompt_tokens() > 0 ? settings().prompt_tokens() : kDefaultPromptTokens;
    for (const ModelLine& line : exchange_.lines()) most = std::min(most, line.PromptTokens(log()));
    return most;
  }

  absl::StatusOr<int64_t> Ask(const LlmQuestion& question) override {
    const ChatPrompt& prompt = question.prompt;
    LR_ASSIGN_OR_RETURN(const uint64_t system, exchange_.LogText(prompt.system, true));
    LR_ASSIGN_OR_RETURN(const uint64_t stable, exchange_.LogText(prompt.stable, true));
    LR_ASSIGN_OR_RETURN(const uint64_t varying, exchange_.LogText(prompt.varying));
    LR_ASSIGN_OR_RETURN(const uint64_t context, exchange_.LogText(question.context));
    proto::LlmEntry entry;
    proto::LlmAsked& asked = *entry.mutable_asked();
    asked.set_task(question.task);
    asked.set_purpose(PurposeWord(question.purpose));
    asked.set_label(question.label);
    asked.set_system_event(system);
    asked.set_stable_event(stable);
    asked.set_varying_event(varying);
    asked.set_context_event(context);
    asked.set_prompt_bytes(std::ssize(prompt.system) + std::ssize(prompt.stable) +
                           std::ssize(prompt.varying));
    const int64_t id = std::ssize(log().calls()) + 1;
    LR_RETURN_IF_ERROR(exchange_.Log(id, std::move(entry)));
    LR_RETURN_IF_ERROR(exchange_.Send());
    return id;
  }

  int InFlight(int task, CallPurpose purpose) const override {
    if (exchange_.AllAreDown() && HasOtherEmitters(task)) return 0;
    return Count(log().open(), [&](const CallRecord& call) {
      return IsCallOf(call, task, purpose) && exchange_.BarringCap(call).empty();
    });
  }

  int Owed(int task) const override {
    const auto own = [&](const CallRecord& call) {
      return IsCallOf(call, task, CallPurpose::kKernel);
    };
    return Count(log().unsettled(), own) + Count(log().open(), [&](const CallRecord& call) {
             return own(call) && call.in_flight && call.sent.place().empty() &&
                    !exchange_.LineOf(call.id).failing();
           });
  }

  absl::StatusOr<std::vector<LlmReply>> Replies(int task, CallPurpose purpose) override {
    LR_RETURN_IF_ERROR(SettleProposed());
    std::vector<LlmReply> replies;
    for (const int64_t id : log().unsettled()) {
      const CallRecord& call = log().at(id);
      if (!IsCallOf(call, task, purpose)) continue;
      LlmReply& reply = replies.emplace_back(
          LlmReply{.call = id, .detail = call.ended.detail(), .model = call.sent.model()});
      LR_ASSIGN_OR_RETURN(reply.context, CallText(store_, call.asked.context_event()));
      if (call.ended.kind() == proto::LlmEnded::KIND_FAILED) {
        reply.kind = LlmReply::Kind::kFailed;
        continue;
      }
      if (call.ended.kind() == proto::LlmEnded::KIND_CUT_OFF) reply.kind = LlmReply::Kind::kCutOff;
      LR_ASSIGN_OR_RETURN(reply.text, CallText(store_, call.ended.text_event()));
    }
    return replies;
  }

  absl::Status Settle(int64_t call, const std::string& outcome) override {
    LR_RETURN_IF_ERROR(SettleProposed());
    return LogSettlement(call, 0, outcome);
  }

 private:
  struct TaskCalls {
    int seen = 0;       // Of its candidates.
    int fruitless = 0;  // Calls for kernels since the last that gave one.
  };

  const RunState& run() const { return store_.state(); }
  const proto::LlmSettings& settings() const { return run().settings().llm(); }
  const CallLog& log() const { return exchange_.log(); }

  template <typename Test>
  int Count(const std::set<int64_t>& calls, Test test) const {
    return static_cast<int>(
        std::count_if(calls.begin(), calls.end(), [&](int64_t id) { return test(log().at(id)); }));
  }

  // Room is kept for the next few tasks, which begin as soon as this one waits.
  int CallsForEachTask() const {
    constexpr int kSoonBegun = 4;
    if (settings().concurrency() <= 0) return kCallsForATask;
    int begun = 0;
    int unstopped = 0;
    for (const TaskState& task : run().tasks()) {
      if (task.stopped()) continue;
      ++unstopped;
      begun += task.bound() ? 1 : 0;
    }
    return (settings().concurrency() - 1) / std::max({begun, std::min(unstopped, kSoonBegun), 1}) +
           1;
  }

  bool IsSearching(int task) const {
    const TaskState& state = run().tasks()[task];
    const double budget = run().settings().budget_seconds();
    return !state.stopped() && (budget <= 0 || state.search_seconds() < budget);
  }

  bool AllAreFailing() const {
    return std::all_of(exchange_.lines().begin(), exchange_.lines().end(),
                       [](const ModelLine& line) { return line.failing(); });
  }

  std::string DownText() const {
    std::vector<std::string> causes;
    for (const ModelLine& line : exchange_.lines()) {
      if (!line.down()) continue;
      causes.push_back(
          fmt::format("{} stays down: {}", line.name(), log().RecordOf(line.settings()).trouble));
    }
    return fmt::format("{}", fmt::join(causes, "; "));
  }

  // One that is listed, but has never had anything for the task, does not count.
  bool HasOtherEmitters(int task) const {
    const auto& names = run().settings().emitters();
    const auto& candidates = run().tasks()[task].candidates();
    return std::any_of(candidates.begin(), candidates.end(), [&](const proto::Candidate& one) {
      return one.id() != kAnchorId && one.emitter() != "llm" &&
             std::count(names.begin(), names.end(), one.emitter()) > 0;
    });
  }

  std::string WhyNever(int task, CallPurpose purpose) {
    const std::string& name = run().tasks()[task].definition().folder();
    if (exchange_.AllAreDown() && HasOtherEmitters(task))
      return "the other emitters go on, as " + DownText();
    if (purpose == CallPurpose::kKernel && tasks_[task].fruitless >= kMostFruitlessCalls) {
      return fmt::format(
          "{} gets no more calls, as {} in a row gave no kernel; `show --calls` says why", name,
          kMostFruitlessCalls);
    }
    proto::LlmCost next = RunCost(run(), log(), false);
    next.set_calls(next.calls() + 1);
    std::string cap = PassedCap(settings(), next);
    for (const int64_t id : log().open()) {
      if (cap.empty() && IsCallOf(log().at(id), task, purpose))
        cap = exchange_.BarringCap(log().at(id));
    }
    if (cap == "--max-calls") return "--max-calls is reached";
    if (!cap.empty()) return cap + " leaves no room for the most that another call can cost";
    cap = SpentShare(run(), log(), task, false);
    return cap.empty() ? "" : fmt::format("{} has had its share of {}", name, cap);
  }

  absl::Status LogSettlement(int64_t id, int64_t candidate, const std::string& outcome) {
    if (!log().unsettled().contains(id)) return absl::OkStatus();
    const CallRecord& call = log().at(id);
    if (call.asked.purpose() == PurposeWord(CallPurpose::kKernel)) {
      int& fruitless = tasks_[call.asked.task()].fruitless;
      // Servers that fail are a matter of patience.
      fruitless = candidate != 0 ? 0 : fruitless + (AllAreFailing() ? 0 : 1);
    }
    proto::LlmEntry entry;
    entry.mutable_settled()->set_candidate(candidate);
    entry.mutable_settled()->set_outcome(outcome);
    return exchange_.Log(id, std::move(entry));
  }

  // The proposal is the only record that is needed, so no crash can come between the two.
  absl::Status SettleProposed() {
    std::map<int, uint64_t> since;  // For each task, an event before its unsettled replies.
    for (const int64_t id : log().unsettled()) {
      since.try_emplace(log().at(id).asked.task(), log().at(id).asked.varying_event());
    }
    for (const auto& [task, event] : since) {
      const auto& candidates = run().tasks()[task].candidates();
      for (int& seen = tasks_[task].seen; seen < candidates.size(); ++seen) {
        const proto::Candidate& candidate = candidates[seen];
        if (candidate.emitter() != "llm" || candidate.proposal_event() < event) continue;
        LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, store_.ProposalOf(candidate));
        LR_RETURN_IF_ERROR(LogSettlement(proposal.call(), candidate.id(), proposal.idea()));
      }
    }
    return absl::OkStatus();
  }

  absl::Status RewardModels() {
    for (const int64_t id : std::set(log().unjudged())) {
      const TaskState& task = run().tasks()[log().at(id).asked.task()];
      const proto::Candidate* candidate = task.Find(log().at(id).settlement.candidate());
      if (candidate == nullptr || task.unanswered().contains(candidate->id())) continue;
      proto::LlmEntry entry;
      entry.set_gain(GainOfCall(task, *candidate));
      LR_RETURN_IF_ERROR(exchange_.Log(id, std::move(entry)));
    }
    return absl::OkStatus();
  }

  Store& store_;
  CallExchange exchange_;
  std::map<int, TaskCalls> tasks_;
};

std::string DestinationText(const proto::ModelSettings& model, const ModelAddress& address) {
  if (address.url.origin.empty()) {
    return fmt::format("llm: answer each NAME.prompt.md in {} with a NAME.answer.md",
                       address.model);
  }
  const char* const key = std::getenv(address.key_variable.c_str());
  return fmt::format(
      "llm: {} at {}, with {}", model.name(), address.url.origin,
      key != nullptr && key[0] != 0 ? "the key in " + address.key_variable : "no key");
}

}  // namespace

absl::StatusOr<std::unique_ptr<LlmLink>> LlmLink::Open(Store& store, Teller tell,
                                                       const ModelMaker& make) {
  const proto::LlmSettings& settings = store.state().settings().llm();
  if (settings.models().empty()) return nullptr;
  if (!make) LR_RETURN_IF_ERROR(CheckModels(settings));
  std::vector<ModelLine> lines;
  for (const proto::ModelSettings& model : settings.models()) {
    LR_ASSIGN_OR_RETURN(auto made, make ? make(model) : MakeChatModel(model));
    lines.emplace_back(model, std::move(made), settings.patience_seconds());
    if (const auto address = AddressOf(model); address.ok() && tell && !make) {
      tell(DestinationText(model, *address));
    }
  }
  LR_ASSIGN_OR_RETURN(CallLog log, CallLog::Read(store));
  auto link =
      std::make_unique<StoredLlmLink>(store, std::move(log), std::move(lines), std::move(tell));
  LR_RETURN_IF_ERROR(link->Recover());
  return link;
}

}  // namespace landrace
