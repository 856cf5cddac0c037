#include "emitters/calls/exchange.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "archive/content_hash.h"
#include "emitters/calls/caps.h"
#include "task/source_text.h"

namespace landrace {
namespace {

double SteadySeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int PromptTokensOf(const CallRecord& call) {
  return static_cast<int>(call.asked.prompt_bytes() / 3) + 1;
}

// Runs can share a folder, so a call's number alone would not do.
std::string RequestName(const Store& store, const CallRecord& call) {
  const std::string run = fmt::format("{} {}", store.state().settings().run_id(), call.asked_ms);
  return fmt::format("{:04}-{:06x}", call.id, ContentHash(run) & 0xffffff);
}

proto::LlmCost CostOfAttempt(const CallRecord& call, const ModelLine& line,
                             const ChatResult& result) {
  if (result.usage) return CostOf(line.settings(), *result.usage, false);
  if (result.maybe_billed) return call.sent.most();
  const bool wrote = result.kind == ChatResult::Kind::kReply ||
                     result.kind == ChatResult::Kind::kCutOff ||
                     result.kind == ChatResult::Kind::kDeclined;
  if (!wrote) return {};
  const int64_t output = EstimateTokens(result.text) + EstimateTokens(result.reasoning);
  return CostOf(
      line.settings(),
      {.input = PromptTokensOf(call), .output = std::min(output, call.sent.most().output_tokens())},
      true);
}

}  // namespace

CallExchange::CallExchange(Store& store, CallLog log, std::vector<ModelLine> lines,
                           LlmLink::Teller tell)
    : store_(store),
      log_(std::move(log)),
      lines_(std::move(lines)),
      tell_(std::move(tell)),
      rng_(store.state().settings().seed() + store.state().events()),
      last_news_(SteadySeconds()) {}

CallExchange::~CallExchange() {
  Receive().IgnoreError();
  for (const auto& [id, flight] : flights_) {
    if (!flight.line->outlasts()) WriteOff(log_.at(id), "the run ended first").IgnoreError();
  }
  store_.Commit().IgnoreError();
}

absl::Status CallExchange::Log(int64_t call, proto::LlmEntry entry) {
  entry.set_call(call);
  entry.set_unix_ms(std::chrono::duration_cast<std::chrono::milliseconds>(
                        std::chrono::system_clock::now().time_since_epoch())
                        .count());
  LR_RETURN_IF_ERROR(log_.Apply(entry));
  return store_.AppendEntry(kCallJournal, entry.SerializeAsString()).status();
}

absl::StatusOr<uint64_t> CallExchange::LogText(const std::string& text, bool shared) {
  if (text.empty()) return 0;
  if (!shared) return store_.AppendEntry("", text);
  uint64_t& event = shared_texts_[ContentHash(text)];
  if (event == 0) {
    LR_ASSIGN_OR_RETURN(event, store_.AppendEntry("", text));
  }
  return event;
}

void CallExchange::TellOnce(const std::string& line) {
  if (tell_ && told_.insert(line).second) tell_(line);
}

// Nobody knows what it cost, so the caps count the most. A file costs nothing, and nor does a
// request that left with one that was refused.
absl::Status CallExchange::WriteOff(const CallRecord& call, const std::string& why) {
  proto::LlmEntry entry;
  const bool refused = call.sent.model() == refused_model_;
  entry.mutable_ended()->set_kind(refused ? refused_fate_ : proto::LlmEnded::KIND_AGAIN);
  entry.mutable_ended()->set_detail(why);
  if (call.sent.place().empty() && !refused) {
    *entry.mutable_ended()->mutable_cost() = call.sent.most();
  }
  return Log(call.id, std::move(entry));
}

absl::Status CallExchange::Recover() {
  for (const int64_t id : log_.open()) {
    const CallRecord& call = log_.at(id);
    if (!call.in_flight) continue;
    const auto line = std::find_if(lines_.begin(), lines_.end(), [&](const ModelLine& other) {
      return other.outlasts() && other.name() == call.sent.model();
    });
    LR_RETURN_IF_ERROR(line != lines_.end()
                           ? Start(call, *line, static_cast<int>(call.sent.most().output_tokens()))
                           : WriteOff(call, "its reply had not come when the run was resumed"));
  }
  return store_.Commit();
}

bool CallExchange::IsWanted(const CallRecord& call) const {
  return call.asked.purpose() == "reflection" ||
         !store_.state().tasks()[call.asked.task()].stopped();
}

// 0 if the caps leave no room. The limit is lowered to fit them only when waiting would not help.
int CallExchange::OutputFor(const CallRecord& call, const ModelLine& line, bool in_flight) const {
  const proto::LlmSettings& caps = store_.state().settings().llm();
  const auto affordable = [&](bool with_flights) {
    return AffordableOutput(caps, RunCost(store_.state(), log_, with_flights), line.settings(),
                            call.asked.prompt_bytes(),
                            line.OutputTokens(log_, PromptTokensOf(call)));
  };
  const int alone = affordable(false);
  return !in_flight || affordable(true) == alone ? alone : 0;
}

std::string CallExchange::BarringCap(const CallRecord& call) const {
  if (call.in_flight) return "";
  proto::LlmCost sum;
  for (const ModelLine& line : lines_) {
    if (OutputFor(call, line, false) > 0) return "";
    sum = RunCost(store_.state(), log_, false);
    AddCost(WorstCost(line.settings(), call.asked.prompt_bytes(),
                      line.OutputTokens(log_, PromptTokensOf(call))),
            sum);
  }
  return PassedCap(store_.state().settings().llm(), sum);
}

bool CallExchange::AllAreDown() const {
  const auto down = [](const ModelLine& line) { return line.down(); };
  if (std::none_of(lines_.begin(), lines_.end(), down)) return false;
  const auto stranded = [&](int64_t id) {
    return IsWanted(log_.at(id)) &&
           std::all_of(lines_.begin(), lines_.end(), [&](const ModelLine& line) {
             return line.down() || OutputFor(log_.at(id), line, false) == 0;
           });
  };
  return std::all_of(lines_.begin(), lines_.end(), down) ||
         std::any_of(log_.open().begin(), log_.open().end(), stranded);
}

ModelLine* CallExchange::ChooseLine(const CallRecord& call) {
  constexpr int kCallsAtServers = 16;
  const int given = store_.state().settings().llm().concurrency();
  // Files take nothing while they wait, so only the user's own limit holds for them.
  const auto limited = [&](const ModelLine& line) { return given > 0 || !line.outlasts(); };
  std::map<const ModelLine*, int> in_flight;
  int room = given > 0 ? given : kCallsAtServers;
  for (const auto& [id, flight] : flights_) {
    ++in_flight[flight.line];
    if (limited(*flight.line) && (!flight.line->outlasts() || IsWanted(log_.at(id)))) --room;
  }
  std::vector<double> weights;
  for (const ModelLine& line : lines_) {
    const bool can = (room > 0 || !limited(line)) &&
                     line.Ready(SteadySeconds(), in_flight[&line]) &&
                     OutputFor(call, line, true) > 0;
    // Each model has a call before any has two, so that a wrong name shows at once.
    const bool untried = log_.RecordOf(line.settings()).cost.calls() + in_flight[&line] == 0;
    weights.push_back(!can ? 0 : untried && !line.failing() ? 1e9 : log_.Weight(line.name()));
  }
  if (*std::max_element(weights.begin(), weights.end()) == 0) return nullptr;
  return &lines_[DrawWeighted(weights, rng_)];
}

absl::Status CallExchange::Send() {
  LR_RETURN_IF_ERROR(fatal_);
  for (const int64_t id : log_.open()) {
    const CallRecord& call = log_.at(id);
    ModelLine* const line = !call.in_flight && IsWanted(call) ? ChooseLine(call) : nullptr;
    if (line == nullptr) continue;
    const int output = OutputFor(call, *line, true);
    proto::LlmEntry entry;
    proto::LlmSent& sent = *entry.mutable_sent();
    sent.set_model(line->name());
    sent.set_url(line->settings().url());
    sent.set_place(line->model().PlaceOf(RequestName(store_, call)));
    *sent.mutable_most() = WorstCost(line->settings(), call.asked.prompt_bytes(), output);
    LR_RETURN_IF_ERROR(Log(id, std::move(entry)));
    LR_RETURN_IF_ERROR(store_.Commit());
    LR_RETURN_IF_ERROR(Start(call, *line, output));
  }
  return absl::OkStatus();
}

absl::Status CallExchange::Start(const CallRecord& call, ModelLine& line, int output_tokens) {
  ChatRequest request{
      .name = RequestName(store_, call),
      .max_output_tokens = output_tokens,
      .seed = static_cast<int>((store_.state().settings().seed() + call.id) % INT32_MAX),
      .quirks = log_.RecordOf(line.settings()).quirks};
  LR_ASSIGN_OR_RETURN(request.prompt, PromptOf(store_, call));
  flights_[call.id] = {&line, line.model().Start(request), output_tokens, request.quirks};
  last_news_ = SteadySeconds();
  return absl::OkStatus();
}

absl::Status CallExchange::Receive() {
  const size_t before = flights_.size();
  for (auto at = flights_.begin(); at != flights_.end();) {
    const std::optional<ChatResult> result = at->second.attempt->Poll();
    const auto flight = at++;
    if (!result) continue;
    const auto taken = flights_.extract(flight);
    LR_RETURN_IF_ERROR(End(log_.at(taken.key()), taken.mapped(), *result));
    last_news_ = SteadySeconds();
  }
  if (flights_.size() != before) LR_RETURN_IF_ERROR(store_.Commit());
  return fatal_;
}

absl::Status CallExchange::End(const CallRecord& call, const Flight& flight,
                               const ChatResult& result) {
  proto::LlmEntry entry;
  proto::LlmEnded& ended = *entry.mutable_ended();
  ended.set_kind(Judge(call, flight, result));
  *ended.mutable_cost() = CostOfAttempt(call, *flight.line, result);
  ended.set_detail(front::AsUtf8(result.detail));
  ended.set_fatal(!fatal_.ok());
  ended.set_quirk(result.quirk);
  ended.set_output_tokens(result.output_tokens);
  ended.set_trouble(
      result.kind == ChatResult::Kind::kPassing || result.kind == ChatResult::Kind::kFatal ||
      result.kind == ChatResult::Kind::kRejected || result.kind == ChatResult::Kind::kOverflow);
  LR_ASSIGN_OR_RETURN(const uint64_t text, LogText(front::AsUtf8(result.text)));
  LR_ASSIGN_OR_RETURN(const uint64_t reasoning, LogText(front::AsUtf8(result.reasoning)));
  ended.set_text_event(text);
  ended.set_reasoning_event(reasoning);
  return Log(call.id, std::move(entry));
}

proto::LlmEnded::Kind CallExchange::Judge(const CallRecord& call, const Flight& flight,
                                          const ChatResult& result) {
  using Kind = ChatResult::Kind;
  using Ended = proto::LlmEnded;
  constexpr int kMostBilledAttempts = 3;
  constexpr int kMostErringAttempts = 4;
  ModelLine& line = *flight.line;
  const auto warn = [&](const std::string& text) {
    TellOnce(fmt::format("warning: {}: {}", line.name(), text));
  };
  if (result.kind == Kind::kPassing) {
    line.Fail(SteadySeconds(), result.retry_seconds, std::uniform_real_distribution<>()(rng_));
    if (line.failures() == 1) warn(result.detail + "; trying again");
    const bool costly = result.maybe_billed && call.cost.calls() + 1 >= kMostBilledAttempts;
    // A failing server gets the oldest call, so one that makes it fail would hold up all others.
    const bool poison = result.server_erred && call.attempts >= kMostErringAttempts;
    return costly || poison ? Ended::KIND_FAILED : Ended::KIND_AGAIN;
  }
  if (line.down() && tell_) tell_(fmt::format("llm: {} answers again", line.name()));
  line.Succeed();
  if (result.kind == Kind::kReply) return Ended::KIND_REPLY;
  if (result.kind == Kind::kCutOff) {
    warn(fmt::format("a reply was cut off: {} (see --llm-output-tokens)", result.detail));
    return Ended::KIND_CUT_OFF;
  }
  if (result.kind == Kind::kAdapt && !flight.quirks.contains(result.quirk)) {
    warn(fmt::format("{}; {}", result.detail, AdaptationText(result.quirk, result.output_tokens)));
    return Ended::KIND_AGAIN;
  }
  if (result.kind == Kind::kOverflow) {
    if (line.Shrink(log_, result.context_tokens, PromptTokensOf(call), flight.output_tokens)) {
      return Ended::KIND_AGAIN;
    }
    warn(result.detail + "; later prompts will be shorter");
    return Ended::KIND_FAILED;
  }
  if (result.kind == Kind::kDeclined ||
      (result.kind == Kind::kRejected && log_.RecordOf(line.settings()).has_replied)) {
    warn(result.detail);
    return Ended::KIND_FAILED;
  }
  fatal_.Update(absl::FailedPreconditionError(fmt::format("{}: {}", line.name(), result.detail)));
  if (!log_.RecordOf(line.settings()).has_replied) refused_model_ = line.name();
  // The prompt may be what was wrong, so a resume writes another.
  return refused_fate_ = result.kind == Kind::kRejected ? Ended::KIND_FAILED : Ended::KIND_AGAIN;
}

double CallExchange::QuietSeconds() const {
  const bool arriving = std::any_of(flights_.begin(), flights_.end(), [](const auto& flight) {
    return flight.second.attempt->Arriving();
  });
  return arriving ? 0 : SteadySeconds() - last_news_;
}

}  // namespace landrace
