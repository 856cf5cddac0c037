// The input is a task file.

#include "task/files/task_file.h"
#include "task/graph_rules.h"
#include "task/mistake.h"
#include "task/source_text.h"
#include "task/task_proto.h"
#include "task/yaml_tree.h"
#include "tests/fuzz/properties.h"

namespace landrace::fuzz {
namespace {

bool NamesAFile(const front::Yaml& node) {
  for (const std::string_view key : {"file", "include", "reference", "start"}) {
    if (node.key == key) return true;
  }
  return std::any_of(node.items.begin(), node.items.end(), NamesAFile);
}

// Such a task would have this machine's files read, wherever the mutated name leads.
bool ReadsOtherFiles(std::string_view text) {
  try {
    return NamesAFile(front::ParseYaml(front::NormalizeSource(text)));
  } catch (const front::Mistake&) {
    return false;
  }
}

// Without its free texts, which keep the blanks that they were written with.
std::string MeaningOf(Task task) {
  task.name = task.notes = "";
  proto::Task message = ToProto(task);
  if (message.has_run_time()) message.mutable_run_time()->clear_family();
  return message.DebugString();
}

}  // namespace

bool CheckTask(std::string_view bytes) {
  if (ReadsOtherFiles(bytes)) return false;
  const absl::StatusOr<Task> task = ParseTask(std::string(bytes), "t.yaml");
  const absl::StatusOr<Task> windows = ParseTask(AsOnWindows(bytes), "t.yaml");
  Require(task.status() == windows.status(), "a BOM and CRLF change no message",
          windows.status().ToString());
  if (!task.ok()) {
    Require(absl::IsInvalidArgument(task.status()), "a mistake is the user's");
    RequireLine(task.status(), "t.yaml", bytes);
    return false;
  }
  RequireOk(rules::Validate(*task), "an accepted task keeps the graph's rules");
  const absl::StatusOr<Task> stored = FromProto(ToProto(*task));
  RequireOk(stored.status(), "a task can be stored and read back");
  const std::string meaning = MeaningOf(*task);
  Require(MeaningOf(*stored) == meaning, "storing a task changes nothing");
  Require(MeaningOf(*windows) == meaning, "a BOM and CRLF change nothing");
  const absl::StatusOr<Task> blanks = ParseTask(WithTrailingBlanks(bytes), "t.yaml");
  RequireOk(blanks.status(), "trailing blanks are accepted");
  Require(MeaningOf(*blanks) == meaning, "trailing blanks change nothing");
  return true;
}

}  // namespace landrace::fuzz
