#include "cli/tune/recorded_space.h"

#include <fmt/format.h>

#include <algorithm>
#include <istream>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "cli/tune/cache_text.h"
#include "task/loose_json.h"
#include "task/mistake.h"
#include "task/source_text.h"

namespace landrace::tuning {
namespace {

using CacheJson = nlohmann::ordered_json;

constexpr double kFailedTime = 1e20;  // What older versions of Kernel Tuner record for a failure.
constexpr size_t kMostRecordedParameters = 256;
// The parser takes time in the square of this.
constexpr int kMostKeysAndObjects = 10'000;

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

// A text is the name of a failure, unless it spells a number.
std::optional<double> MeasuredNumber(const CacheJson& value) {
  double number = 0;
  if (value.is_number()) {
    number = value.get<double>();
  } else if (!value.is_string() ||
             !absl::SimpleAtod(front::PlainNumber(TextOrEmpty(value)), &number)) {
    return std::nullopt;
  }
  return std::abs(number) < kFailedTime ? std::optional(number) : std::nullopt;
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
  if (!name.is_string()) front::Fail("`tune_params_keys` must list names");
  if (positions_.size() == kMostRecordedParameters) {
    front::Fail("it has over {} parameters", kMostRecordedParameters);
  }
  for (const RecordedParameter& earlier : space_.parameters) {
    if (earlier.name != TextOrEmpty(name)) continue;
    front::Fail("`tune_params_keys` repeats {}", front::Quoted(earlier.name));
  }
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
    front::Fail("the entry {} has no value for {}", front::Quoted(key),
                front::Quoted(space_.parameters[parameter].name));
  }
  const std::string& word = words[parameter];
  if (positions_[parameter].contains(word)) return word;
  if (word == "True" || word == "False") return word == "True";
  CacheJson number = CacheJson::parse(word, nullptr, /*allow_exceptions=*/false);
  return number.is_number() ? number : CacheJson(word);
}

void EntryReader::Add(const std::string& key, const CacheJson& entry) {
  if (!entry.is_object()) front::Fail("the entry {} is not an object", front::Quoted(key));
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
  const RecordedResult& held = space_.results.try_emplace(point, result).first->second;
  if (held.objective == result.objective && held.ms == result.ms) return;
  front::Fail("the entry {} has the values of an earlier one, and another result",
              front::Quoted(key));
}

RecordedSpace EntryReader::Finish() && {
  if (positions_.empty()) front::Fail("it names no parameters under `tune_params`");
  if (space_.results.empty()) front::Fail("it has no whole entry under `cache`");
  if (!objective_seen_) {
    space_.objective = "time";
    for (auto& [point, result] : space_.results) result.objective = result.ms;
  }
  space_.higher_is_better = IsHigherBetter(space_.objective);
  return std::move(space_);
}

// Lets the parser read a text, and tells how far it has come.
class CacheCursor : public std::streambuf {
 public:
  explicit CacheCursor(std::string& text) {
    setg(text.data(), text.data(), text.data() + text.size());
  }
  size_t position() const { return gptr() - eback(); }
  int LineAt(size_t position) const { return 1 + front::CountLineBreaks({eback(), position}); }
};

// One pass over the text. Entries are read as they end and then dropped, so a large file takes
// little memory, and one that is cut short gives all its whole entries.
class CachePass {
 public:
  explicit CachePass(CacheJson known_header) : header(std::move(known_header)) {}
  void Read(std::string& json);

  CacheJson header;
  std::optional<EntryReader> entries;
  bool header_came_late = false;  // After `cache`.
  bool cut_short = false;
  // The first in an entry. It may be no mistake, given a header that comes late.
  std::optional<front::Mistake> entry_mistake;

 private:
  bool Keeps(int depth, CacheJson::parse_event_t event, const CacheJson& parsed);

  std::string member_;
  std::string entry_key_;
  int keys_and_objects_ = 0;  // Since the start of the file, or of the last entry.
};

bool CachePass::Keeps(int depth, CacheJson::parse_event_t event, const CacheJson& parsed) {
  using Event = CacheJson::parse_event_t;
  const bool in_cache = member_ == "cache";
  if (event == Event::key && depth == 2 && in_cache && entries) keys_and_objects_ = 0;
  if ((event == Event::key || event == Event::object_start) &&
      ++keys_and_objects_ > kMostKeysAndObjects) {
    front::Fail("an entry, or the rest of the file, has over {} keys and objects",
                kMostKeysAndObjects);
  }
  if (event == Event::key) {
    if (depth == 1) member_ = parsed.get<std::string>();
    if (depth == 2) entry_key_ = parsed.get<std::string>();
  } else if (event == Event::object_start || event == Event::array_start) {
    if (depth == 1 && in_cache && event == Event::object_start) entries.emplace(header);
  } else if (depth == 1 && !in_cache) {
    header[member_] = parsed;
    header_came_late = entries.has_value();
  } else if (depth == 2 && in_cache && entries) {
    try {
      if (!entry_mistake) entries->Add(entry_key_, parsed);
    } catch (const front::Mistake& mistake) {
      entry_mistake = mistake;
    }
    return false;
  }
  return true;
}

void CachePass::Read(std::string& json) {
  CacheCursor cursor(json);
  std::istream stream(&cursor);
  size_t key_position = 0;  // Of the latest entry, or of the mistaken one.
  try {
    std::ignore = CacheJson::parse(stream, [&](int depth, auto event, const CacheJson& parsed) {
      const bool is_key = depth <= 2 && event == CacheJson::parse_event_t::key;
      if (is_key && !entry_mistake) key_position = cursor.position();
      return Keeps(depth, event, parsed);
    });
  } catch (const CacheJson::parse_error& error) {
    cut_short = error.byte > json.size();
    if (!cut_short) front::Fail("line {} is not valid JSON", cursor.LineAt(error.byte - 1));
  } catch (const CacheJson::out_of_range&) {
    front::FailAt(cursor.LineAt(cursor.position() - 1), "a number is out of range");
  } catch (front::Mistake& mistake) {
    mistake.line = cursor.LineAt(cursor.position() - 1);
    throw;
  }
  if (entry_mistake) entry_mistake->line = cursor.LineAt(key_position);
}

RecordedSpace ReadCacheJson(std::string json) {
  CachePass pass(CacheJson::object());
  pass.Read(json);
  if (pass.header_came_late) {
    pass = CachePass(pass.header);
    pass.Read(json);
  }
  if (pass.entry_mistake) front::FailAt(pass.entry_mistake->line, pass.entry_mistake->what());
  if (!pass.entries) front::Fail("it has no `cache` of results");
  RecordedSpace space = std::move(*pass.entries).Finish();
  space.cut_short = pass.cut_short;
  return space;
}

}  // namespace

absl::StatusOr<RecordedSpace> ParseCache(const std::string& text, const std::string& file_name) {
  const auto refuse = [&](int line, const char* cause) {
    return absl::InvalidArgumentError(
        fmt::format("{}: not a usable Kernel Tuner cache file: {}{}", file_name,
                    line > 0 ? fmt::format("line {}: ", line) : "", cause));
  };
  try {
    return ReadCacheJson(AsStrictJson(text));
  } catch (const front::Mistake& mistake) {
    return refuse(mistake.line, mistake.what());
  } catch (const CacheJson::exception& fault) {
    return refuse(0, fault.what());
  }
}

absl::StatusOr<RecordedSpace> LoadCache(const std::filesystem::path& file) {
  LR_ASSIGN_OR_RETURN(const std::string text, ReadUnpacked(file));
  return ParseCache(text, file.string());
}

}  // namespace landrace::tuning
