#include "coordinator/admission.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "emitters/registry.h"
#include "task/compiler_options.h"
#include "task/headers.h"
#include "task/mistake.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

absl::StatusOr<proto::ModelSettings> AdmitModel(const proto::ModelSettings& asked,
                                                const proto::LlmSettings& offer) {
  std::vector<std::string> names;
  for (proto::ModelSettings model : offer.models()) {
    names.push_back(model.name());
    if (model.name() != asked.name()) continue;
    if ((!asked.url().empty() && asked.url() != model.url()) ||
        (!asked.key_variable().empty() && asked.key_variable() != model.key_variable()) ||
        (!asked.extra().empty() && asked.extra() != model.extra())) {
      return absl::InvalidArgumentError(fmt::format(
          "the coordinator chooses the URL, the key and the extra fields of {}; leave them out",
          asked.name()));
    }
    if (asked.has_temperature()) model.set_temperature(asked.temperature());
    if (asked.max_output_tokens() > 0) model.set_max_output_tokens(asked.max_output_tokens());
    if (!asked.reasoning_effort().empty()) model.set_reasoning_effort(asked.reasoning_effort());
    return model;
  }
  return absl::InvalidArgumentError(fmt::format(
      "the coordinator does not offer the model '{}'; `landrace serve --llm` has named {}",
      asked.name(), names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "))));
}

absl::StatusOr<proto::LlmSettings> AdmitLlm(const proto::LlmSettings& asked,
                                            const proto::LlmSettings& offer) {
  proto::LlmSettings llm = offer;
  llm.MergeFrom(asked);
  llm.clear_models();
  for (const proto::ModelSettings& model : asked.models()) {
    LR_ASSIGN_OR_RETURN(*llm.add_models(), AdmitModel(model, offer));
  }
  if (!asked.prompts().empty()) *llm.mutable_prompts() = asked.prompts();
  if (offer.has_max_usd() && !(llm.max_usd() <= offer.max_usd())) llm.set_max_usd(offer.max_usd());
  if (offer.has_max_calls()) llm.set_max_calls(std::min(llm.max_calls(), offer.max_calls()));
  if (offer.has_max_tokens()) llm.set_max_tokens(std::min(llm.max_tokens(), offer.max_tokens()));
  constexpr int kMostCallsAtOnce = 64;
  const int most = offer.concurrency() > 0 ? offer.concurrency() : kMostCallsAtOnce;
  llm.set_concurrency(std::clamp(llm.concurrency(), 0, most));
  return llm;
}

template <typename Files>
absl::Status AdmitHeaders(const Files& headers) {
  for (const proto::SourceFile& header : headers) {
    if (IsHeaderName(header.name())) continue;
    return absl::InvalidArgumentError(fmt::format("'{}' cannot name a header", header.name()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<proto::Settings> AdmitSettings(const proto::Settings& asked,
                                              const proto::Settings& offer) {
  const double budget = asked.budget_seconds();
  if (!std::isfinite(budget) || budget < 0 || asked.evaluations() < 0 ||
      (budget == 0 && asked.evaluations() == 0)) {
    return absl::InvalidArgumentError("a campaign needs a budget of seconds or of evaluations");
  }
  LR_RETURN_IF_ERROR(CheckEmitterNames({asked.emitters().begin(), asked.emitters().end()}));
  // Field by field, so that one added later is not taken on trust.
  proto::Settings settings;
  settings.set_seed(asked.seed());
  settings.set_budget_seconds(budget);
  settings.set_evaluations(asked.evaluations());
  settings.set_no_early_stop(asked.no_early_stop());
  settings.set_target(asked.target());
  *settings.mutable_targets() = asked.targets();
  *settings.mutable_emitters() = asked.emitters();
  *settings.mutable_archive() = asked.archive();
  *settings.mutable_task_files() = asked.task_files();  // These two are only ever shown.
  *settings.mutable_skipped() = asked.skipped();
  settings.set_no_sanitizer(asked.no_sanitizer());
  settings.set_no_counters(asked.no_counters());
  settings.set_one_kernel(asked.one_kernel());
  settings.set_no_peers(asked.no_peers() || offer.no_peers());
  if (!asked.knowledge().empty()) settings.set_knowledge(offer.knowledge());
  settings.set_no_starter(asked.no_starter() || offer.no_starter());
  if (!asked.llm().models().empty()) {
    LR_ASSIGN_OR_RETURN(*settings.mutable_llm(), AdmitLlm(asked.llm(), offer.llm()));
  }
  return settings;
}

absl::Status AdmitTask(const proto::Task& task) {
  absl::Status status = FromProto(task).status();
  try {
    for (const std::string& option : task.options()) front::CheckCompilerOption(option);
  } catch (const front::Mistake& mistake) {
    status.Update(absl::InvalidArgumentError(mistake.what()));
  }
  status.Update(AdmitHeaders(task.headers()));
  for (const auto* files : {&task.references(), &task.starts()}) {
    for (const proto::KernelFile& file : *files) status.Update(AdmitHeaders(file.headers()));
  }
  if (status.ok()) return status;
  return absl::InvalidArgumentError(
      fmt::format("task '{}': {}", task.name(), std::string(status.message())));
}

}  // namespace landrace
