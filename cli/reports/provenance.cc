#include "cli/reports/provenance.h"

#include <google/protobuf/util/json_util.h>

#include <nlohmann/json.hpp>

#include "cli/shell/words.h"

namespace landrace {
namespace {

nlohmann::ordered_json SectionJson(const google::protobuf::Message& section) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string text;
  if (!google::protobuf::util::MessageToJsonString(section, &text, options).ok()) return nullptr;
  return nlohmann::ordered_json::parse(text);
}

template <typename Value>
nlohmann::ordered_json UnlessUnset(const Value& value) {
  return value == Value() ? nlohmann::ordered_json() : nlohmann::ordered_json(value);
}

nlohmann::ordered_json ArchiveSettingsJson(const proto::ArchiveSettings& archive) {
  const Descriptors descriptors = Archive::Create(archive).value_or(Archive()).descriptors();
  const bool islands = archive.selection() == proto::SELECTION_ISLANDS;
  nlohmann::ordered_json json;
  for (const Axis& axis : descriptors.axes()) json["axes"].push_back(axis.name);
  json["selection"] = SelectionWord(archive.selection());
  json["islands"] = islands ? archive.islands() : 1;
  json["migration"] = islands ? archive.migration_interval() : 0;
  json["gradients"] = !archive.no_gradients();
  json["bandit"] = !archive.no_bandit();
  return json;
}

// The texts of prompts are long, and `show --prompts` has them.
nlohmann::ordered_json LlmSettingsJson(proto::LlmSettings llm) {
  if (llm.models().empty()) return nullptr;
  for (proto::SourceFile& prompt : *llm.mutable_prompts()) prompt.clear_text();
  nlohmann::ordered_json json = SectionJson(llm);
  if (llm.has_max_calls()) json["max_calls"] = llm.max_calls();
  if (llm.has_max_tokens()) json["max_tokens"] = llm.max_tokens();
  return json;
}

nlohmann::ordered_json RunSettingsJson(const proto::Settings& settings) {
  nlohmann::ordered_json json;
  json["budget"] = {{"seconds", UnlessUnset(settings.budget_seconds())},
                    {"evals", UnlessUnset(settings.evaluations())}};
  json["target"] = TargetWord(settings.target());
  json["targets"] = nlohmann::ordered_json::array();
  for (const proto::Device& wanted : settings.targets()) {
    json["targets"].push_back(
        {{"target", TargetWord(wanted.target())}, {"device", UnlessUnset(wanted.name())}});
  }
  json["emitters"] = std::vector(settings.emitters().begin(), settings.emitters().end());
  json["archive"] = ArchiveSettingsJson(settings.archive());
  json["knowledge"] = UnlessUnset(settings.knowledge());
  json["early_stop"] = !settings.no_early_stop();
  json["sanitizer"] = !settings.no_sanitizer();
  json["counters"] = !settings.no_counters();
  json["peers"] = !settings.no_peers();
  json["llm"] = LlmSettingsJson(settings.llm());
  json["slurm"] = settings.has_slurm() ? SectionJson(settings.slurm()) : nlohmann::ordered_json();
  return json;
}

}  // namespace

std::string ProvenanceJson(const Store& store) {
  const proto::Settings& settings = store.state().settings();
  nlohmann::ordered_json json;
  json["run_id"] = UnlessUnset(settings.run_id());
  json["origin"] = UnlessUnset(settings.origin());
  json["settings"] = RunSettingsJson(settings);
  json["skipped"] = nlohmann::ordered_json::array();
  for (const proto::SkippedFile& skipped : settings.skipped()) {
    json["skipped"].push_back({{"file", skipped.file()}, {"error", skipped.cause()}});
  }
  return json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace landrace
