// The input is one line of a file for `kb import`.

#include <google/protobuf/util/json_util.h>

#include "knowledge/exchange_lines.h"
#include "tests/fuzz/properties.h"

namespace landrace::fuzz {
namespace {

// Empty if there is no record.
proto::KnowledgeLine OnlyRecordOf(const Lessons& lessons) {
  const size_t count = lessons.attempts.size() + lessons.searches.size() + lessons.prompts.size() +
                       lessons.edits.size();
  Require(count <= 1, "a line has one record at most");
  proto::KnowledgeLine line;
  if (!lessons.attempts.empty()) *line.mutable_attempt() = lessons.attempts[0];
  if (!lessons.searches.empty()) *line.mutable_search() = lessons.searches[0];
  if (!lessons.prompts.empty()) *line.mutable_prompt() = lessons.prompts[0];
  if (!lessons.edits.empty()) *line.mutable_edit() = lessons.edits[0];
  if (count == 1) line.set_format(1);
  return line;
}

}  // namespace

bool CheckImport(std::string_view bytes) {
  Lessons lessons;
  const absl::Status status = ReadKnowledgeLine(bytes, lessons);
  const proto::KnowledgeLine line = OnlyRecordOf(lessons);
  if (!status.ok()) {
    RequireReadable(std::string(status.message()));
    Require(line.format() == 0, "a refused line adds nothing");
  }
  if (line.format() == 0) return false;
  std::string exported;
  Require(google::protobuf::util::MessageToJsonString(line, &exported).ok(),
          "a record can be exported");
  for (const std::string& text : {exported, AsOnWindows(bytes) + " \t// A remark."}) {
    Lessons again;
    RequireOk(ReadKnowledgeLine(text, again), "another spelling is accepted");
    Require(OnlyRecordOf(again).DebugString() == line.DebugString(),
            "another spelling gives the same record", text);
  }
  return true;
}

}  // namespace landrace::fuzz
