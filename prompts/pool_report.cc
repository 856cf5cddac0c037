#include "prompts/pool_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "prompts/pool.h"
#include "prompts/texts.h"

namespace landrace {
namespace {

std::string PromptOriginName(const proto::EvolvedPrompt& prompt) {
  if (prompt.origin() == proto::EvolvedPrompt::ORIGIN_EVOLVED) return "evolved";
  return prompt.origin() == proto::EvolvedPrompt::ORIGIN_KNOWLEDGE ? "knowledge" : "texts";
}

double MeanPromptGain(const proto::PromptScore& score) {
  return score.children() == 0 ? 0 : score.gain() / static_cast<double>(score.children());
}

}  // namespace

absl::StatusOr<std::string> PromptPoolText(const Store& store) {
  PromptPool pool;
  LR_RETURN_IF_ERROR(pool.CatchUp(store));
  const proto::EvolvedPrompt* best = pool.Best();
  if (best == nullptr) return "This run has no prompts, as it has asked no model for a kernel.\n";
  std::string text = "prompt  parent  origin     children  failed  mean gain\n";
  for (const proto::EvolvedPrompt& prompt : pool.prompts()) {
    const proto::PromptScore& score = prompt.score();
    const std::string remark = (prompt.retired() ? "(retired) " : "") + prompt.summary();
    text += fmt::format("{:>6}  {:>6}  {:<9}  {:>8}  {:>6}  {:>9}{}\n", prompt.id(),
                        prompt.parent() == 0 ? "-" : std::to_string(prompt.parent()),
                        PromptOriginName(prompt), score.children(), score.failures(),
                        score.children() == 0 ? "-" : fmt::format("{:+.3f}", MeanPromptGain(score)),
                        remark.empty() ? "" : "  " + OneLine(remark, 400));
  }
  for (const proto::PromptEntry::Round& round : pool.rounds()) {
    if (round.has_prompt()) continue;
    text +=
        fmt::format("Call {} gave no prompt: {}\n", round.call(), OneLine(round.refusal(), 200));
  }
  const proto::PromptSections& sections = best->sections();
  return text + fmt::format(
                    "\nThe best is prompt {}.\n\nPhilosophy:\n{}\n\nStrategies:\n{}\n\n"
                    "Pitfalls:\n{}\n\nAnalysis:\n{}\n",
                    best->id(), sections.philosophy(), sections.strategies(), sections.pitfalls(),
                    sections.analysis());
}

absl::StatusOr<std::string> PromptPoolJson(const Store& store) {
  using Json = nlohmann::ordered_json;
  PromptPool pool;
  LR_RETURN_IF_ERROR(pool.CatchUp(store));
  const auto id_or_null = [](int64_t id) { return id == 0 ? Json() : Json(id); };
  Json report = {{"prompts", Json::array()}, {"rounds", Json::array()}};
  for (const proto::EvolvedPrompt& prompt : pool.prompts()) {
    const proto::PromptScore& score = prompt.score();
    Json& entry = report["prompts"].emplace_back();
    entry["id"] = prompt.id();
    entry["parent"] = id_or_null(prompt.parent());
    entry["origin"] = PromptOriginName(prompt);
    entry["call"] = id_or_null(prompt.call());
    entry["summary"] = prompt.summary();
    entry["children"] = score.children();
    entry["failures"] = score.failures();
    entry["mean_gain"] = score.children() == 0 ? Json() : Json(MeanPromptGain(score));
    entry["best"] = &prompt == pool.Best();
    entry["retired"] = prompt.retired();
    entry["sections"]["philosophy"] = prompt.sections().philosophy();
    entry["sections"]["strategies"] = prompt.sections().strategies();
    entry["sections"]["pitfalls"] = prompt.sections().pitfalls();
    entry["sections"]["analysis"] = prompt.sections().analysis();
  }
  for (const proto::PromptEntry::Round& round : pool.rounds()) {
    Json& entry = report["rounds"].emplace_back();
    entry["call"] = round.call();
    entry["prompt"] = id_or_null(round.prompt().id());
    entry["refusal"] = round.has_prompt() ? Json() : Json(round.refusal());
  }
  return report.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace landrace
