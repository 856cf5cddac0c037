// What one search has to teach: a pure function of its part of the run's log.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "archive/task_state.h"
#include "proto/knowledge.pb.h"
#include "task/task.h"

namespace landrace {

struct Lessons {
  std::vector<proto::Attempt> attempts;
  std::vector<proto::SearchRecord> searches;
  std::vector<proto::KeptPrompt> prompts;
  std::vector<proto::InsightEdit> edits;
};

struct SearchLog {
  std::string run;    // The run's id, which its copies share.
  std::string place;  // Tells it from the run's other tasks, and from those of its copies.
  const Task& task;
  const TaskState& state;
  std::function<absl::StatusOr<proto::Proposal>(const proto::Candidate&)> proposal_of;
};

// The search's record without its recipes, which is cheap, and has its watermark.
proto::SearchRecord SearchHeading(const SearchLog& log);

// One attempt for each candidate with a verdict, and the search's record. An attempt keeps its id
// when more becomes known, such as that its kernel was wrong after all.
absl::StatusOr<Lessons> LessonsOf(const SearchLog& log);

// For a search of any length.
struct LessonTaker {
  // Asked of each attempt when it has only its id, its revision and its verdict.
  std::function<absl::StatusOr<bool>(const proto::Attempt&)> wants;
  // Gets the wanted attempts, `slice` at a time. The last call alone has the search's record.
  std::function<absl::Status(Lessons)> take;
  size_t slice = 2048;
};

absl::Status HandOverLessons(const SearchLog& log, const LessonTaker& taker);

proto::DeviceModel ModelOf(const proto::Device& device);

// How a proposal names the recipe that it followed.
std::string RecipeAdvice(const proto::Recipe& recipe);

}  // namespace landrace
