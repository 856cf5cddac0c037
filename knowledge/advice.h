// What the knowledge base has for one search.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

#include "knowledge/forecast.h"
#include "knowledge/tips.h"
#include "proto/knowledge.pb.h"
#include "proto/prompts.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

class Records;

struct RecalledRecipe {
  proto::Recipe recipe;
  uint64_t search = 0;
  // From 0 to 1, by how alike the tasks and devices are, how good it was, and how it has fared.
  double weight = 0;
  bool same_workload = false;
  // The same for its design, which is worth a try though it was well behind, or on another task.
  double promise = 0;
};

// What one insight expects of its technique.
struct Precedent {
  uint64_t insight = 0;
  proto::Bottleneck bottleneck = proto::BOTTLENECK_UNSPECIFIED;
  double gain = 0;    // A logarithm, in which a failure counts as a large loss.
  double weight = 0;  // 1 for one attempt, on such a workload and on this device.
};

// A kernel that a model or an agent wrote, and that did best on a task like this one.
struct PastWinner {
  std::string file;
  std::string idea;
  std::string situation;  // Its task, in words.
};

struct Advice {
  std::vector<PastSearch> past;         // The few that are most like this one.
  std::vector<RecalledRecipe> recipes;  // Heaviest first.
  std::unordered_map<std::string, std::vector<Precedent>> precedents;  // By the technique's key.
  std::vector<Tip> tips;
  std::vector<PastWinner> past_winners;  // Of a few searches, nearest first.
  // Those that beat their rivals in earlier runs, best first, with their `sections`, `summary` and
  // `prior`. At most four.
  std::vector<proto::EvolvedPrompt> prompts;
};

absl::StatusOr<Advice> ReadAdvice(const std::filesystem::path& folder, const Task& task,
                                  const proto::Device& device);
absl::StatusOr<Advice> ReadAdvice(const Records& records, const Task& task,
                                  const proto::Device& device);

// Gives one search its advice.
class Advisor {
 public:
  virtual ~Advisor() = default;
  // The same each time, and empty if there is none to be had. The first call may wait for a disk.
  virtual const Advice& Advise(const Task& task, const proto::Device& device) = 0;
  // For a prompt, as TopTips. These may change as the run teaches the knowledge base.
  virtual std::vector<Tip> Tips(const Task& task, const proto::Device& device,
                                proto::Bottleneck bottleneck, int count) {
    return TopTips(Advise(task, device).tips, bottleneck, count);
  }
};

}  // namespace landrace
