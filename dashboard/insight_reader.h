// What the page shows of a knowledge base. It changes no record there.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "knowledge/knowledge_base.h"
#include "task/task.h"

namespace landrace {

struct KnownOfTask {
  proto::QueryReply helped, pitfalls;
  bool same_device = true;  // Or nothing is known of that model, and the evidence is from others.
};

// One of the two, or neither if the base lacks it.
struct FollowedAdvice {
  std::optional<proto::Finding> insight;
  std::optional<proto::Attempt> recipe;
};

// For one thread at a time. It opens the base when first asked, and again if that has changed, but
// not often.
class InsightReader {
 public:
  explicit InsightReader(std::filesystem::path folder) : folder_(std::move(folder)) {}

  const std::filesystem::path& folder() const { return folder_; }
  absl::StatusOr<KnownOfTask> About(const Task& task, const std::string& device);
  // `id` is from Proposal.advice.
  absl::StatusOr<FollowedAdvice> Find(const std::string& id);

 private:
  absl::Status CatchUp();
  absl::StatusOr<std::optional<proto::Finding>> FindInsight(uint64_t id);

  const std::filesystem::path folder_;
  std::string stamp_;
  std::chrono::steady_clock::time_point next_look_;
  std::unique_ptr<KnowledgeBase> base_;
  std::unique_ptr<Records> records_;
  Overlay overlay_;
  std::unordered_map<uint64_t, std::string> keys_;  // Of the insights, by id.
};

// Whether the text has the form of an id in Proposal.advice.
bool IsAdviceId(const std::string& text);

}  // namespace landrace
