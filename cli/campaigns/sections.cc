#include "cli/campaigns/sections.h"

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "cli/campaigns/sbatch.h"
#include "cli/flags/flag_values.h"
#include "task/loose_json.h"
#include "task/mistake.h"
#include "task/sizes.h"

namespace landrace::front {
namespace {

constexpr int64_t kMostOfACount = 1'000'000'000;

double AmountIn(const Yaml& node) {
  double value = 0;
  if (!absl::SimpleAtod(PlainNumber(node.AsText()), &value) || !std::isfinite(value) || value < 0) {
    FailAt(node.line, "'{}' takes a number from 0 up, not {}", node.key, Quoted(node.text));
  }
  return value;
}

int CountIn(const Yaml& node, int least = 1) {
  return static_cast<int>(WholeNumberIn(node, least, kMostOfACount));
}

double SecondsIn(const Yaml& node) {
  const absl::StatusOr<double> seconds = ReadDuration(Quoted(node.key), PlainNumber(node.AsText()));
  if (!seconds.ok()) FailAt(node.line, "{}", std::string(seconds.status().message()));
  return *seconds;
}

nlohmann::json YamlAsJson(const Yaml& node) {
  if (node.kind == Yaml::Kind::kNull) return nullptr;
  if (node.kind == Yaml::Kind::kText) {
    const std::string word = absl::AsciiStrToLower(node.text);
    if (word == "true" || word == "false") return word == "true";
    const std::string number = PlainNumber(node.text);
    const bool numeric = number.find_first_not_of("0123456789.eE+-") == std::string::npos;
    const auto value = nlohmann::json::parse(numeric ? number : "", nullptr, false);
    return value.is_number() ? value : nlohmann::json(node.text);
  }
  const bool list = node.kind == Yaml::Kind::kList;
  nlohmann::json json = list ? nlohmann::json::array() : nlohmann::json::object();
  for (const Yaml& item : node.items) {
    (list ? json.emplace_back() : json[item.key]) = YamlAsJson(item);
  }
  return json;
}

std::string RequestFieldsIn(const Yaml& node) {
  const nlohmann::json json =
      node.kind == Yaml::Kind::kText
          ? nlohmann::json::parse(StrictJson(node.text, node.line), nullptr, false)
          : YamlAsJson(node);
  if (!json.is_object()) FailAt(node.line, "'extra' takes a map, or a JSON object in quotes");
  return json.dump();
}

void ReadModelPrices(const Yaml& prices, proto::ModelSettings& model) {
  prices.AllowKeys({"input", "output", "cached_input"});
  model.set_input_usd(AmountIn(prices.Get("input", "'usd_per_million'")));
  model.set_output_usd(AmountIn(prices.Get("output", "'usd_per_million'")));
  if (const Yaml* cached = prices.Find("cached_input")) {
    model.set_cached_input_usd(AmountIn(*cached));
  }
}

proto::ModelSettings ReadModelEntry(const Yaml& node, const std::filesystem::path& folder) {
  proto::ModelSettings model;
  const bool plain = node.kind != Yaml::Kind::kMap;
  if (!plain) {
    node.AllowKeys({"name", "url", "key_variable", "usd_per_million", "temperature",
                    "max_output_tokens", "context_tokens", "reasoning_effort", "extra", "timeout"});
  }
  const Yaml& name = plain ? node : node.Get("name", "a model");
  const std::string& text = name.AsText();
  if (text.find(':') == std::string::npos || text.ends_with(':')) {
    FailAt(name.line, "a model is openai:MODEL, anthropic:MODEL or dir:PATH, not {}", Quoted(text));
  }
  model.set_name(text.starts_with("dir:") ? "dir:" + PathFrom(folder, text.substr(4)).string()
                                          : text);
  for (const Yaml& item : node.items) {
    if (item.key == "url") model.set_url(item.AsText());
    if (item.key == "key_variable") model.set_key_variable(item.AsText());
    if (item.key == "usd_per_million") ReadModelPrices(item, model);
    if (item.key == "temperature") model.set_temperature(AmountIn(item));
    if (item.key == "max_output_tokens") model.set_max_output_tokens(CountIn(item));
    if (item.key == "context_tokens") model.set_context_tokens(CountIn(item));
    if (item.key == "reasoning_effort") model.set_reasoning_effort(item.AsText());
    if (item.key == "extra") model.set_extra(RequestFieldsIn(item));
    if (item.key == "timeout") model.set_timeout_seconds(SecondsIn(item));
  }
  return model;
}

void PassAt(int line, const absl::Status& status) {
  if (!status.ok()) FailAt(line, "{}", std::string(status.message()));
}

const std::string& SbatchValueIn(const Yaml& node) {
  PassAt(node.line, CheckSbatchText(node.AsText()));
  return node.text;
}

proto::SlurmRequest ReadSlurmRequest(const Yaml& section, std::vector<std::string> other_keys) {
  other_keys.insert(other_keys.end(),
                    {"partition", "time", "account", "cpus", "memory", "flags", "extra"});
  section.AllowKeys(other_keys);
  proto::SlurmRequest request;
  for (const Yaml& item : section.items) {
    if (item.key == "partition") request.set_partition(SbatchValueIn(item));
    if (item.key == "account") request.set_account(SbatchValueIn(item));
    if (item.key == "memory") request.set_memory(PlainNumber(SbatchValueIn(item)));
    if (item.key == "cpus") request.set_cpus(CountIn(item));
    if (item.key == "time") {
      PassAt(item.line, SlurmMinutes(PlainNumber(item.AsText())).status());
      request.set_time(PlainNumber(item.text));
    }
    if (item.key != "flags" && item.key != "extra") continue;
    for (const Yaml* flag : item.AsList()) {
      PassAt(flag->line, CheckSbatchFlag(flag->AsText()));
      request.add_flags(flag->text);
    }
  }
  return request;
}

}  // namespace

int64_t WholeNumberIn(const Yaml& node, int64_t least, int64_t most) {
  const int64_t value = EvaluateInteger(node, {});
  if (value < least || value > most) {
    FailAt(node.line, "expected a whole number from {} to {}, but found {}", least, most,
           Quoted(node.text));
  }
  return value;
}

std::filesystem::path PathFrom(const std::filesystem::path& folder, const std::string& text) {
  const char* home = std::getenv("HOME");
  if (text.starts_with("~/") && home != nullptr)
    return std::filesystem::path(home) / text.substr(2);
  return std::filesystem::absolute(folder / text);
}

proto::LlmSettings ReadLlmSection(const Yaml& section, const std::filesystem::path& folder,
                                  LlmFlags& flags) {
  section.AllowKeys({"models", "max_usd", "max_calls", "max_tokens", "concurrency", "patience",
                     "prompt_tokens", "evolve_every", "reflect_every", "repairs", "prompts",
                     "evolution", "insights", "reflection"});
  proto::LlmSettings llm = DefaultLlmSettings();
  if (section.Find("evolve_every") != nullptr) llm.set_no_evolution(false);
  for (const Yaml& item : section.items) {
    if (item.key == "models") {
      for (const Yaml* model : item.AsList()) *llm.add_models() = ReadModelEntry(*model, folder);
    }
    if (item.key == "max_usd") llm.set_max_usd(AmountIn(item));
    if (item.key == "max_calls") llm.set_max_calls(CountIn(item, 0));
    if (item.key == "max_tokens") llm.set_max_tokens(WholeNumberIn(item, 0, int64_t{1} << 50));
    if (item.key == "concurrency") llm.set_concurrency(CountIn(item));
    if (item.key == "patience") llm.set_patience_seconds(SecondsIn(item));
    if (item.key == "prompt_tokens") llm.set_prompt_tokens(CountIn(item));
    if (item.key == "evolve_every") llm.set_evolve_every(CountIn(item));
    if (item.key == "reflect_every") llm.set_reflect_every(CountIn(item));
    if (item.key == "repairs") llm.set_repairs(CountIn(item, 0));
    if (item.key == "evolution") llm.set_no_evolution(!item.AsBool());
    if (item.key == "insights") llm.set_no_insights(!item.AsBool());
    if (item.key == "reflection") llm.set_no_reflection(!item.AsBool());
    if (item.key == "prompts" && !flags.prompts) flags.prompts = PathFrom(folder, item.AsText());
  }
  return llm;
}

proto::SlurmSettings ReadSlurmSection(const Yaml& section) {
  proto::SlurmSettings slurm;
  *slurm.mutable_worker() = ReadSlurmRequest(section, {"workers", "gpus", "coordinator"});
  if (const Yaml* workers = section.Find("workers")) {
    slurm.set_workers(static_cast<int>(WholeNumberIn(*workers, 1, kMostSlurmWorkers)));
  }
  if (const Yaml* gpus = section.Find("gpus")) {
    const size_t colon = SbatchValueIn(*gpus).rfind(':');
    const std::string count = gpus->text.substr(colon == std::string::npos ? 0 : colon + 1);
    PassAt(gpus->line, ReadInteger("'gpus'", count, 0, 1024).status());
    slurm.set_gpus(count.find_first_not_of('0') == std::string::npos ? "0" : gpus->text);
  }
  if (const Yaml* coordinator = section.Find("coordinator")) {
    *slurm.mutable_coordinator() = ReadSlurmRequest(*coordinator, {});
  }
  return slurm;
}

}  // namespace landrace::front
