#include "cli/flags/llm_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "archive/files.h"
#include "cli/flags/flag_values.h"
#include "emitters/calls/keys.h"
#include "llm/providers.h"
#include "prompts/texts.h"
#include "task/source_text.h"

namespace landrace {
namespace {

constexpr int64_t kMostTokensOfAFlag = 100000000;

absl::StatusOr<double> ReadAmount(const std::string& flag, const std::string& text, double most) {
  double value = 0;
  if (absl::SimpleAtod(text, &value) && value >= 0 && value <= most) return value;
  return absl::InvalidArgumentError(
      fmt::format("{} takes a number from 0 to {}, not '{}'", flag, most, text));
}

absl::Status RefuseOtherEncodings(const std::string& what, const std::string& text) {
  if (front::AsUtf8(text) == text) return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format("{} is not UTF-8", what));
}

// A model that the settings had keeps what it had. A new one takes the server of its provider's
// first, so that changing models on a resume does not change hosts.
absl::Status ReplaceModels(const std::vector<std::string>& names, proto::LlmSettings& llm) {
  if (names.empty()) return absl::OkStatus();
  const auto before = llm.models();
  llm.clear_models();
  if (names == std::vector<std::string>{"none"}) return absl::OkStatus();
  for (std::string name : names) {
    if (name.starts_with("dir:") && name != "dir:") {
      name = "dir:" + (std::filesystem::absolute(name.substr(4)) / "")
                          .lexically_normal()
                          .parent_path()
                          .string();
    }
    LR_RETURN_IF_ERROR(RefuseOtherEncodings("--llm", name));
    const auto starting = [&](const std::string& start) {
      return std::find_if(before.begin(), before.end(),
                          [&](const auto& old) { return (old.name() + "\n").starts_with(start); });
    };
    proto::ModelSettings& model = *llm.add_models();
    if (const auto same = starting(name + "\n"); same != before.end()) {
      model = *same;
    } else if (const auto kin = starting(name.substr(0, name.find(':')) + ":");
               kin != before.end()) {
      model.set_url(kin->url());
      model.set_key_variable(kin->key_variable());
    }
    model.set_name(name);
  }
  return absl::OkStatus();
}

absl::Status ApplyPrice(const std::string& text, proto::ModelSettings& model) {
  const std::vector<std::string> parts = absl::StrSplit(text, ',');
  if (parts.size() < 2 || parts.size() > 3) {
    return absl::InvalidArgumentError(
        fmt::format("--llm-price takes the dollars for a million tokens, as INPUT,OUTPUT or "
                    "INPUT,OUTPUT,CACHED, not '{}'",
                    text));
  }
  std::vector<double> prices;
  for (const std::string& part : parts) {
    LR_ASSIGN_OR_RETURN(prices.emplace_back(), ReadAmount("--llm-price", part, 1e9));
  }
  model.set_input_usd(prices[0]);
  model.set_output_usd(prices[1]);
  model.clear_cached_input_usd();
  if (prices.size() == 3) model.set_cached_input_usd(prices[2]);
  return absl::OkStatus();
}

// Sets a field from a flag's text, by way of `read`.
template <typename Value, typename Set>
absl::Status SetFromFlag(const absl::StatusOr<Value>& read, Set set) {
  if (read.ok()) set(*read);
  return read.status();
}

using ModelFlagSetter = absl::Status (*)(const std::string&, proto::ModelSettings&);

struct ModelFlag {
  const char *name, *kind, *help;
  std::vector<std::string> LlmFlags::*values;
  ModelFlagSetter set;
};

const std::vector<ModelFlag>& ModelFlags() {
  using Model = proto::ModelSettings;
  using Text = const std::string&;
  static const std::vector<ModelFlag> flags = {
      {"--llm-url", "URL", "The server, in place of the provider's own", &LlmFlags::url,
       [](Text text, Model& model) {
         // A key that was named for one server is not for the next.
         if (text != model.url() && model.key_variable() != "none") model.clear_key_variable();
         model.set_url(text);
         return absl::OkStatus();
       }},
      {"--llm-key-variable", "NAME|none", "The environment variable that holds the key",
       &LlmFlags::key_variable,
       [](Text text, Model& model) {
         model.set_key_variable(text);
         return absl::OkStatus();
       }},
      {"--llm-price", "IN,OUT[,CACHED]", "Dollars for a million tokens", &LlmFlags::price,
       ApplyPrice},
      {"--llm-temperature", "X", "From 0 to 2 (the server's own)", &LlmFlags::temperature,
       [](Text text, Model& model) {
         return SetFromFlag(ReadAmount("--llm-temperature", text, 2),
                            [&](double value) { model.set_temperature(value); });
       }},
      {"--llm-output-tokens", "N", "The most in one reply, with its reasoning (16384)",
       &LlmFlags::output_tokens,
       [](Text text, Model& model) {
         return SetFromFlag(ReadInteger("--llm-output-tokens", text, 1, kMostTokensOfAFlag),
                            [&](int value) { model.set_max_output_tokens(value); });
       }},
      {"--llm-context-tokens", "N", "The model's context (learned from its errors)",
       &LlmFlags::context_tokens,
       [](Text text, Model& model) {
         return SetFromFlag(ReadInteger("--llm-context-tokens", text, 256, kMostTokensOfAFlag),
                            [&](int value) { model.set_context_tokens(value); });
       }},
      {"--llm-effort", "LEVEL", "Of reasoning: low, medium, high, ...", &LlmFlags::effort,
       [](Text text, Model& model) {
         model.set_reasoning_effort(text);
         return absl::OkStatus();
       }},
      {"--llm-extra", "JSON", "Further fields for each request", &LlmFlags::extra,
       [](Text text, Model& model) {
         model.set_extra(text);
         return absl::OkStatus();
       }},
      {"--llm-timeout", "TIME", "For one reply (30m, or 10m of silence)", &LlmFlags::timeout,
       [](Text text, Model& model) {
         return SetFromFlag(ReadDuration("--llm-timeout", text),
                            [&](double value) { model.set_timeout_seconds(value); });
       }},
  };
  return flags;
}

absl::Status ApplyModelFlags(const LlmFlags& flags, proto::LlmSettings& llm) {
  for (const ModelFlag& flag : ModelFlags()) {
    const std::vector<std::string>& values = flags.*flag.values;
    if (values.empty()) continue;
    if (llm.models().empty()) {
      return absl::InvalidArgumentError(fmt::format("{} needs a model; give --llm", flag.name));
    }
    if (values.size() != 1 && std::ssize(values) != llm.models_size()) {
      return absl::InvalidArgumentError(
          fmt::format("give {} once, or once for each of the {} models, and not {} times",
                      flag.name, llm.models_size(), values.size()));
    }
    for (int i = 0; i < llm.models_size(); ++i) {
      const std::string& text = values[values.size() == 1 ? 0 : i];
      LR_RETURN_IF_ERROR(RefuseOtherEncodings(flag.name, text));
      if (!text.empty()) LR_RETURN_IF_ERROR(flag.set(text, *llm.mutable_models(i)));
    }
  }
  return absl::OkStatus();
}

absl::Status ApplyLlmNumbers(const LlmFlags& flags, proto::LlmSettings& llm) {
  absl::Status status;
  const auto whole = [&](const char* name, const Flag& flag, int64_t least, int64_t most,
                         auto set) {
    if (flag) status.Update(SetFromFlag(ReadInteger(name, *flag, least, most), set));
  };
  constexpr int64_t kMany = 1000000;
  whole("--max-calls", flags.max_calls, 0, kMany * kMany, [&](int64_t n) { llm.set_max_calls(n); });
  whole("--max-tokens", flags.max_tokens, 0, kMany * kMany,
        [&](int64_t n) { llm.set_max_tokens(n); });
  whole("--llm-concurrency", flags.concurrency, 1, 256, [&](int n) { llm.set_concurrency(n); });
  whole("--prompt-tokens", flags.prompt_tokens, 256, kMostTokensOfAFlag,
        [&](int n) { llm.set_prompt_tokens(n); });
  whole("--evolve-every", flags.evolve_every, 1, kMany, [&](int n) { llm.set_evolve_every(n); });
  whole("--reflect-every", flags.reflect_every, 1, kMany, [&](int n) { llm.set_reflect_every(n); });
  whole("--repairs", flags.repairs, 0, 100, [&](int n) { llm.set_repairs(n); });
  if (flags.max_usd) {
    status.Update(SetFromFlag(ReadAmount("--max-usd", *flags.max_usd, 1e9),
                              [&](double usd) { llm.set_max_usd(usd); }));
  }
  if (flags.patience) {
    status.Update(SetFromFlag(ReadDuration("--llm-patience", *flags.patience),
                              [&](double seconds) { llm.set_patience_seconds(seconds); }));
  }
  if (flags.evolve_every) llm.set_no_evolution(false);
  if (flags.evolution) llm.set_no_evolution(!*flags.evolution);
  if (flags.insights) llm.set_no_insights(!*flags.insights);
  if (flags.reflection) llm.set_no_reflection(!*flags.reflection);
  return status;
}

absl::Status ApplyPromptFolder(const std::string& folder, proto::LlmSettings& llm) {
  llm.clear_prompts();
  if (folder == "none") return absl::OkStatus();
  std::error_code error;
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::filesystem::path& file = entry.path();
    if (file.extension() == ".md" && !file.filename().string().starts_with('.')) files.insert(file);
  }
  if (files.empty()) {
    return absl::InvalidArgumentError(
        fmt::format("--prompts: {} {}; `landrace prompts DIR` writes texts to start from", folder,
                    error ? "cannot be read: " + error.message() : "has no .md file"));
  }
  for (const std::filesystem::path& file : files) {
    const std::optional<std::string> text =
        std::filesystem::is_regular_file(file, error) ? FileContents(file) : std::nullopt;
    if (!text) return absl::InvalidArgumentError(fmt::format("cannot read {}", file.string()));
    LR_RETURN_IF_ERROR(RefuseOtherEncodings(file, file.filename().string() + *text));
    proto::SourceFile& prompt = *llm.add_prompts();
    prompt.set_name(file.filename());
    prompt.set_text(front::NormalizeSource(*text));
  }
  return absl::OkStatus();
}

absl::Status CheckModelSettings(const proto::LlmSettings& llm) {
  std::set<std::string> names;
  for (const proto::ModelSettings& model : llm.models()) {
    LR_RETURN_IF_ERROR(AddressOf(model).status());
    if (!names.insert(model.name()).second) {
      return absl::InvalidArgumentError(fmt::format("the model {} is given twice", model.name()));
    }
    if (llm.has_max_usd() && !(model.has_input_usd() && model.has_output_usd())) {
      return absl::InvalidArgumentError(
          fmt::format("a cap in dollars (--max-usd) needs a price for {}: give --llm-price "
                      "INPUT,OUTPUT, or usd_per_million in a campaign file; or cap with "
                      "--max-calls or --max-tokens",
                      model.name()));
    }
    if (model.cached_input_usd() > model.input_usd()) {
      return absl::InvalidArgumentError(fmt::format(
          "the price of cached input to {} is above that of other input", model.name()));
    }
  }
  return CheckPromptTexts(llm);
}

absl::Status MatchEmittersToModels(bool chosen, bool first_models, proto::Settings& settings) {
  auto& emitters = *settings.mutable_emitters();
  const auto listed = std::find(emitters.begin(), emitters.end(), "llm");
  if (!settings.llm().models().empty()) {
    if (listed == emitters.end() && !chosen && first_models) settings.add_emitters("llm");
  } else if (listed != emitters.end()) {
    if (chosen || emitters.size() == 1) {
      return absl::InvalidArgumentError(
          "the emitter 'llm' needs a model: give --llm openai:MODEL, anthropic:MODEL or dir:PATH");
    }
    emitters.erase(listed);
  }
  return absl::OkStatus();
}

}  // namespace

proto::LlmSettings DefaultLlmSettings() {
  proto::LlmSettings llm;
  llm.set_no_evolution(true);
  llm.set_no_insights(true);
  return llm;
}

void AddLlmFlags(Grammar app, LlmFlags& flags, bool for_server) {
  app.Values("--llm", "MODEL", flags.models,
             "openai:MODEL, anthropic:MODEL or dir:PATH; repeat it for several");
  for (const ModelFlag& flag : ModelFlags()) {
    app.Values(flag.name, flag.kind, flags.*flag.values, flag.help);
  }
  app.Value("--max-usd", "N", flags.max_usd, "Dollars for all calls of the run");
  app.Value("--max-calls", "N", flags.max_calls, "Calls in the whole run");
  app.Value("--max-tokens", "N", flags.max_tokens, "Tokens, in and out, in the whole run");
  app.Value("--llm-concurrency", "N", flags.concurrency, "Calls at once (4 a task, 16 in all)");
  app.Value("--llm-patience", "TIME", flags.patience,
            "With a server that is down, or a dir: that does not answer");
  app.Value("--prompts", "DIR|none", flags.prompts, "Your texts, in place of the built-in ones");
  app.Value("--prompt-tokens", "N", flags.prompt_tokens, "The most in a prompt (16000)");
  app.Value("--repairs", "N", flags.repairs, "Attempts to mend a failed kernel");
  app.Value("--evolve-every", "N", flags.evolve_every,
            for_server ? "Kernels between rewritings of the prompts"
                       : "The same as --evolution, after each N kernels");
  app.Value("--reflect-every", "N", flags.reflect_every, "Results between reflections on insights");
  if (for_server) {
    app.Switch("evolution", flags.evolution, "Let no campaign have a model rewrite its prompts");
    app.Switch("insights", flags.insights, "Let no campaign put insights in its prompts");
  } else {
    app.Switch("evolution", flags.evolution, "Let a model rewrite the prompts", false);
    app.Switch("insights", flags.insights, "Put insights and earlier winners in prompts", false);
  }
  app.Switch("reflection", flags.reflection, "Do not let a model edit insights");
}

absl::Status ApplyLlmFlags(const LlmFlags& flags, proto::Settings& settings, bool emitters_chosen) {
  proto::LlmSettings llm = settings.has_llm() ? settings.llm() : DefaultLlmSettings();
  LR_RETURN_IF_ERROR(ReplaceModels(flags.models, llm));
  LR_RETURN_IF_ERROR(ApplyModelFlags(flags, llm));
  LR_RETURN_IF_ERROR(ApplyLlmNumbers(flags, llm));
  if (flags.prompts) LR_RETURN_IF_ERROR(ApplyPromptFolder(*flags.prompts, llm));
  LR_RETURN_IF_ERROR(CheckModelSettings(llm));
  const auto given = [](const std::vector<std::string>& values, int model) {
    return !values.empty() && !values[values.size() == 1 ? 0 : model].empty();
  };
  for (int i = 0; i < llm.models_size(); ++i) {
    if (given(flags.key_variable, i) && (given(flags.url, i) || llm.models(i).url().empty())) {
      AllowKey(llm.models(i));
    }
  }
  const bool had_models = !settings.llm().models().empty();
  if (settings.has_llm() || llm.SerializeAsString() != DefaultLlmSettings().SerializeAsString())
    *settings.mutable_llm() = std::move(llm);
  return MatchEmittersToModels(emitters_chosen, !had_models, settings);
}

void AllowKeys(const proto::LlmSettings& settings) {
  for (const proto::ModelSettings& model : settings.models()) AllowKey(model);
}

}  // namespace landrace
