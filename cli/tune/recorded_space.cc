#include "cli/tune/recorded_space.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "cli/tune/cache_text.h"

namespace landrace::tuning {
namespace {

using CacheJson = nlohmann::ordered_json;
using CacheFault = std::runtime_error;

constexpr double kFailedTime = 1e20;  // What older versions of Kernel Tuner record for a failure.
constexpr int kDeepestValue = 16;

// The file does not say, so its name must: rates and scores rise, and all else falls.
bool IsHigherBetter(const std::string& objective) {
  const std::string name = absl::AsciiStrToLower(objective);
  const auto signs = {"/s", "/w", "/j", "flops", "fitness", "score", "throughput", "bandwidth"};
  return !name.starts_with("time") &&
         std::any_of(signs.begin(), signs.end(),
                     [&](const char* sign) { return name.find(sign) != std::string::npos; });
}

const CacheJson& MemberOrNull(const CacheJson& object, const std::string& key) {
  static const CacheJson null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

std::string TextOrEmpty(const CacheJson& value) {
  return value.is_string() ? value.get<std::string>() : "";
}

std::optional<double> MeasuredNumber(const CacheJson& value) {
  if (!value.is_number() || std::abs(value.get<double>()) >= kFailedTime) return std::nullopt;
  return value.get<double>();
}

// Turns entries into points and results, given the file's other members.
class EntryReader {
 public:
  explicit EntryReader(const CacheJson& header);
  void Add(const std::string& key, const CacheJson& entry);
  RecordedSpace Finish() &&;

 private:
  void AddParameter(const CacheJson& name, const CacheJson& declared);
  int PositionOf(size_t parameter, const CacheJson& value);
  CacheJson ValueInKey(const std::string& key, size_t parameter) const;

  RecordedSpace space_;
  std::vector<std::map<CacheJson, int>> positions_;  // For each parameter, by value.
  bool objective_seen_ = false;
};

EntryReader::EntryReader(const CacheJson& header) {
  space_.device = TextOrEmpty(MemberOrNull(header, "device_name"));
  space_.kernel = TextOrEmpty(MemberOrNull(header, "kernel_name"));
  const CacheJson& goal = MemberOrNull(header, "objective");
  space_.objective = TextOrEmpty(goal.is_array() && !goal.empty() ? goal[0] : goal);
  const CacheJson& declared = MemberOrNull(header, "tune_params");
  const CacheJson& names = MemberOrNull(header, "tune_params_keys");
  if (names.is_array()) {
    for (const CacheJson& name : names) AddParameter(name, declared);
  } else if (declared.is_object()) {
    for (const auto& member : declared.items()) AddParameter(member.key(), declared);
  }
}

void EntryReader::AddParameter(const CacheJson& name, const CacheJson& declared) {
  if (!name.is_string()) throw CacheFault("`tune_params_keys` must list names");
  space_.parameters.push_back({name.get<std::string>()});
  positions_.emplace_back();
  const CacheJson& values = MemberOrNull(declared, name.get<std::string>());
  if (!values.is_array()) return;
  for (const CacheJson& value : values) PositionOf(positions_.size() - 1, value);
}

// A value that `tune_params` lacks is added: a later run may have extended the file.
int EntryReader::PositionOf(size_t parameter, const CacheJson& value) {
  RecordedParameter& recorded = space_.parameters[parameter];
  const auto [entry, is_new] = positions_[parameter].try_emplace(value, recorded.texts.size());
  if (is_new) {
    recorded.texts.push_back(value.dump());
    recorded.parameter.values.push_back(value.is_number() ? value.get<double>() : 0);
    recorded.parameter.ordered = recorded.parameter.ordered && value.is_number();
  }
  return entry->second;
}

// An entry's key is its values as Python prints them, between commas.
CacheJson EntryReader::ValueInKey(const std::string& key, size_t parameter) const {
  const std::vector<std::string> words = absl::StrSplit(key, ',');
  if (words.size() != positions_.size()) {
    throw CacheFault(fmt::format("the entry '{}' has no value for '{}'", key,
                                 space_.parameters[parameter].name));
  }
  const std::string& word = words[parameter];
  if (positions_[parameter].contains(word)) return word;
  if (word == "True" || word == "False") return word == "True";
  CacheJson number = CacheJson::parse(word, nullptr, /*allow_exceptions=*/false);
  return number.is_number() ? number : CacheJson(word);
}

void EntryReader::Add(const std::string& key, const CacheJson& entry) {
  if (!entry.is_object()) throw CacheFault(fmt::format("the entry '{}' is not an object", key));
  Point point;
  for (size_t i = 0; i < positions_.size(); ++i) {
    const auto value = entry.find(space_.parameters[i].name);
    point.push_back(PositionOf(i, value != entry.end() ? *value : ValueInKey(key, i)));
  }
  RecordedResult result{MeasuredNumber(MemberOrNull(entry, space_.objective)),
                        MeasuredNumber(MemberOrNull(entry, "time"))};
  const bool untimed = entry.contains("time") && result.ms.value_or(0) <= 0;
  if (untimed || !MemberOrNull(entry, "__error__").is_null()) result = {};
  objective_seen_ = objective_seen_ || result.objective;
  space_.results[point] = result;
}

RecordedSpace EntryReader::Finish() && {
  if (positions_.empty()) throw CacheFault("it names no parameters under `tune_params`");
  if (space_.results.empty()) throw CacheFault("it has no whole entry under `cache`");
  if (!objective_seen_) {
    space_.objective = "time";
    for (auto& [point, result] : space_.results) result.objective = result.ms;
  }
  space_.higher_is_better = IsHigherBetter(space_.objective);
  return std::move(space_);
}

// One pass over the text. Entries are read as they end and then dropped, so a large file takes
// little memory, and one that is cut short gives all its whole entries.
class CachePass {
 public:
  explicit CachePass(CacheJson known_header) : header(std::move(known_header)) {}
  void Read(const std::string& json);

  CacheJson header;
  std::optional<EntryReader> entries;
  bool header_came_late = false;  // After `cache`.
  bool cut_short = false;

 private:
  bool Keeps(int depth, CacheJson::parse_event_t event, const CacheJson& parsed);

  std::string member_;
  std::string entry_key_;
};

bool CachePass::Keeps(int depth, CacheJson::parse_event_t event, const CacheJson& parsed) {
  using Event = CacheJson::parse_event_t;
  if (depth > kDeepestValue) throw CacheFault("its values are nested too deeply");
  const bool in_cache = member_ == "cache";
  if (event == Event::key) {
    if (depth == 1) member_ = parsed.get<std::string>();
    if (depth == 2) entry_key_ = parsed.get<std::string>();
  } else if (event == Event::object_start || event == Event::array_start) {
    if (depth == 1 && in_cache && event == Event::object_start) entries.emplace(header);
  } else if (depth == 1 && !in_cache) {
    header[member_] = parsed;
    header_came_late = entries.has_value();
  } else if (depth == 2 && in_cache && entries) {
    entries->Add(entry_key_, parsed);
    return false;
  }
  return true;
}

void CachePass::Read(const std::string& json) {
  try {
    std::ignore = CacheJson::parse(json, [this](int depth, auto event, const CacheJson& parsed) {
      return Keeps(depth, event, parsed);
    });
  } catch (const CacheJson::parse_error& error) {
    cut_short = error.byte > json.size();
    if (cut_short) return;
    const auto line = std::count(json.begin(), json.begin() + error.byte - 1, '\n') + 1;
    throw CacheFault(fmt::format("line {} is not valid JSON", line));
  }
}

RecordedSpace ReadCacheJson(const std::string& json) {
  CachePass pass(CacheJson::object());
  pass.Read(json);
  if (pass.header_came_late) {
    pass = CachePass(pass.header);
    pass.Read(json);
  }
  if (!pass.entries) throw CacheFault("it has no `cache` of results");
  RecordedSpace space = std::move(*pass.entries).Finish();
  space.cut_short = pass.cut_short;
  return space;
}

}  // namespace

absl::StatusOr<RecordedSpace> ParseCache(const std::string& text, const std::string& file_name) {
  const auto refuse = [&](const std::exception& fault) {
    return absl::InvalidArgumentError(
        fmt::format("{}: not a usable Kernel Tuner cache file: {}", file_name, fault.what()));
  };
  try {
    return ReadCacheJson(AsStrictJson(text));
  } catch (const CacheFault& fault) {
    return refuse(fault);
  } catch (const CacheJson::exception& fault) {
    return refuse(fault);
  }
}

absl::StatusOr<RecordedSpace> LoadCache(const std::filesystem::path& file) {
  LR_ASSIGN_OR_RETURN(const std::string text, ReadUnpacked(file));
  return ParseCache(text, file.string());
}

}  // namespace landrace::tuning
