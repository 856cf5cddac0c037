#include "knowledge/exchange_lines.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "knowledge/edits.h"
#include "knowledge/folder.h"
#include "knowledge/kept_prompts.h"
#include "knowledge/recipes.h"
#include "task/declarations.h"
#include "task/loose_json.h"
#include "task/mistake.h"
#include "task/source_text.h"

namespace landrace {
namespace {

// False for NaN.
bool IsRatio(double ratio) { return ratio >= 1e-9 && ratio <= 1e9; }

bool IsSoundStage(const proto::StageSchedule& stage) {
  return stage.row_length() > 0 && stage.element_bytes() > 0 && stage.loaded_bytes() > 0 &&
         stage.share() >= 0 && stage.share() <= 1;
}

// Each of these gives what is wrong, or null.

template <typename Record>
const char* FaultOfOrigin(const Record& record) {
  if (record.id() == 0) return "it has no id";
  if (record.device().name().find_first_not_of(" \t") == std::string::npos) {
    return "it has no device name";
  }
  if (record.device().target() == proto::TARGET_UNSPECIFIED ||
      !proto::Target_IsValid(record.device().target())) {
    return "its device has no target";
  }
  return record.origin().run().empty() ? "it names no run as its origin" : nullptr;
}

template <typename Record>
const char* FaultOfHeading(const Record& record) {
  constexpr int64_t kLargestCount = int64_t{1} << 56;
  const proto::WorkloadFacts& workload = record.workload();
  if (const char* fault = FaultOfOrigin(record)) return fault;
  if (workload.family().empty() || workload.dtype().empty()) return "it has no workload";
  for (const int64_t count : {workload.rows(), workload.row_length(), workload.window(),
                              workload.read_bytes(), workload.written_bytes()}) {
    if (count < 0 || count > kLargestCount) return "a size of its workload is out of range";
  }
  return IsRatio(workload.intensity() + 1) ? nullptr : "its workload's intensity is out of range";
}

const char* FaultOf(const proto::Attempt& attempt) {
  if (attempt.verdict() == proto::VERDICT_UNSPECIFIED ||
      !proto::Verdict_IsValid(attempt.verdict())) {
    return "it has no verdict";
  }
  if (!proto::Bottleneck_IsValid(attempt.bottleneck()) ||
      !proto::Bottleneck_IsValid(attempt.reverse_bottleneck())) {
    return "its bottleneck is unknown";
  }
  if (attempt.technique().words().empty()) return "it has no technique";
  if (attempt.has_speedup() && attempt.verdict() != proto::VERDICT_CORRECT) {
    return "a kernel that failed has no speedup";
  }
  if (attempt.has_speedup() && !IsRatio(attempt.speedup())) return "its speedup is out of range";
  return FaultOfHeading(attempt);
}

const char* FaultOf(const proto::SearchRecord& search) {
  if (search.evaluations() < 1) return "it has no evaluations";
  for (const proto::Recipe& recipe : search.recipes()) {
    if (recipe.file().size() > kLargestKeptFile) return "a recipe's kernel file is too large";
    if (!IsRatio(recipe.slowdown())) return "a recipe's slowdown is out of range";
    if (!std::all_of(recipe.stages().begin(), recipe.stages().end(), IsSoundStage))
      return "a size in a recipe is out of range";
  }
  for (const proto::Sample& sample : search.samples()) {
    if (!IsRatio(sample.slowdown()) || !IsSoundStage(sample.stage()))
      return "a sample is out of range";
  }
  for (const proto::RecipeUse& use : search.uses()) {
    if (use.has_slowdown() && !IsRatio(use.slowdown())) return "a use's slowdown is out of range";
  }
  return FaultOfHeading(search);
}

const char* FaultOf(const proto::KeptPrompt& prompt) {
  const char* fault = FaultOfPrompt(prompt);
  return fault != nullptr ? fault : FaultOfOrigin(prompt);
}

const char* FaultOf(const proto::InsightEdit& edit) {
  if (edit.id() == 0) return "it has no id";
  if (edit.model().empty() || edit.run().empty()) return "it does not say who made it";
  return FaultOfEdit(edit);
}

template <typename Record>
void TakeRecord(Record& record, std::vector<Record>& list) {
  if (const char* fault = FaultOf(record)) front::Fail(fault);
  list.push_back(std::move(record));
}

using SchemaField = google::protobuf::FieldDescriptor;

void FitToMessage(nlohmann::json& object, const google::protobuf::Descriptor& type);

// `value` is the field's, or one of its elements.
void FitToField(nlohmann::json& value, const SchemaField& field, const std::string& key) {
  const SchemaField::CppType type = field.cpp_type();
  if (type == SchemaField::CPPTYPE_MESSAGE) {
    if (!value.is_object()) front::Fail("'{}' takes an object, not {}", key, value.type_name());
    return FitToMessage(value, *field.message_type());
  }
  if (value.is_structured() || value.is_null()) {
    front::Fail("'{}' takes a single value, not {}", key, value.type_name());
  }
  if (value.is_number_float() && type != SchemaField::CPPTYPE_DOUBLE &&
      std::abs(value.get<double>()) >= 0x1p53) {
    front::Fail("'{}' is {}, which has lost digits; write it whole, in quotes", key, value.dump());
  }
  if (field.name() == "dtype") {
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    value = DTypeName(front::ParseElementType(front::Trimmed(text), 0));
  } else if (value.is_string() && type != SchemaField::CPPTYPE_STRING) {
    value = front::PlainNumber(value.get<std::string>());
  }
}

const SchemaField& FieldOfKey(const google::protobuf::Descriptor& type, const std::string& key) {
  if (const SchemaField* field = type.FindFieldByName(key)) return *field;
  if (const SchemaField* field = type.FindFieldByCamelcaseName(key)) return *field;
  std::vector<std::string> names;
  for (int i = 0; i < type.field_count(); ++i) names.push_back(type.field(i)->name());
  front::Fail(front::Unknown("key", key, names));
}

// Protobuf's own parser takes the last of a list for a single value, and of two spellings of a key.
void FitToMessage(nlohmann::json& object, const google::protobuf::Descriptor& type) {
  std::set<const SchemaField*> seen;
  for (const auto& member : object.items()) {
    const SchemaField& field = FieldOfKey(type, member.key());
    if (!seen.insert(&field).second) {
      front::Fail("the key '{}' is repeated, as '{}'", field.name(), field.camelcase_name());
    }
    nlohmann::json& value = member.value();
    if (value.is_null()) continue;
    if (!field.is_repeated()) {
      FitToField(value, field, field.name());
      continue;
    }
    if (field.is_map() ? !value.is_object() : !value.is_array()) {
      front::Fail("'{}' takes {}, not {}", field.name(), field.is_map() ? "an object" : "an array",
                  value.type_name());
    }
    const SchemaField& element = field.is_map() ? *field.message_type()->map_value() : field;
    for (nlohmann::json& each : value) FitToField(each, element, field.name());
  }
}

nlohmann::json ObjectIn(const std::string& text) {
  constexpr size_t kShownBytes = 30;
  std::string place;
  try {
    if (nlohmann::json json = nlohmann::json::parse(text); json.is_object()) return json;
  } catch (const nlohmann::json::parse_error& error) {
    const std::string_view read = std::string_view(text).substr(0, error.byte);
    const std::string last(read.substr(read.size() - std::min(read.size(), kShownBytes)));
    place = ", by the end of " + front::Quoted(front::AsUtf8(last));
  } catch (const nlohmann::json::out_of_range&) {
    front::Fail("a number is out of range");
  }
  front::Fail("it is not one whole JSON object{}", place);
}

void TakeKnowledgeLine(std::string_view text, Lessons& lessons) {
  if (text.size() > kLongestKnowledgeLine) {
    front::Fail("it is over {} MiB", kLongestKnowledgeLine >> 20);
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);  // Any line may have begun a file.
  const std::string strict = front::StrictJson(text, 1);
  if (front::Trimmed(strict).empty()) return;
  nlohmann::json json = ObjectIn(strict);
  if (!json.contains("format") || !json["format"].is_number() || json["format"] < 1) {
    front::Fail("it has no format number, so it is not from `landrace kb export`");
  }
  if (json["format"] > kKnowledgeFormat) {
    front::Fail("it has format {}, and this landrace reads format {}; use a newer one",
                json["format"].dump(), kKnowledgeFormat);
  }
  proto::KnowledgeLine line;
  FitToMessage(json, *proto::KnowledgeLine::descriptor());
  const auto parsed = google::protobuf::util::JsonStringToMessage(json.dump(), &line);
  if (!parsed.ok()) front::Fail(front::AsUtf8(std::string(parsed.message())));
  if (line.has_attempt()) return TakeRecord(*line.mutable_attempt(), lessons.attempts);
  if (line.has_search()) return TakeRecord(*line.mutable_search(), lessons.searches);
  if (line.has_prompt()) return TakeRecord(*line.mutable_prompt(), lessons.prompts);
  if (line.has_edit()) return TakeRecord(*line.mutable_edit(), lessons.edits);
  front::Fail("it holds neither an attempt nor a search, a prompt or an edit");
}

}  // namespace

absl::Status ReadKnowledgeLine(std::string_view text, Lessons& lessons) {
  try {
    TakeKnowledgeLine(text, lessons);
    return absl::OkStatus();
  } catch (const front::Mistake& mistake) {
    return absl::InvalidArgumentError(mistake.what());
  }
}

}  // namespace landrace
