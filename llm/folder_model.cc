// dir:PATH. Each request is a file, and whoever writes the file beside it is the model.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include "absl/strings/ascii.h"
#include "llm/providers.h"
#include "llm/reasoning.h"

namespace landrace {
namespace {

constexpr std::string_view kAnswerEnd = "END OF ANSWER";

std::string RequestText(const ChatPrompt& prompt, const std::filesystem::path& answer) {
  std::string text = fmt::format(
      "Write your reply to this request, and nothing else, to the file\n\n    {}\n\nbeside this "
      "one. Make its last line `{}`. All that you need is below.\n\n---\n",
      answer.string(), kAnswerEnd);
  for (const std::string* part : {&prompt.system, &prompt.stable, &prompt.varying}) {
    if (!part->empty()) text += "\n" + *part + (part->ends_with('\n') ? "" : "\n");
  }
  return text;
}

// The kernel refuses a lease on a file that is open for writing. Not every file system can tell.
bool HasWriter(const std::filesystem::path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return true;
  // Should a writer come during the lease, the usual signal would end this process.
  const bool written = fcntl(descriptor, F_SETSIG, SIGURG) == 0 &&
                       fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
  close(descriptor);
  return written;
}

// How long an answer without its last line must have rested; nothing if it is plainly unfinished.
std::optional<double> RestNeeded(const std::string& text) {
  int fences = 0;
  int edits = 0;
  int ended_edits = 0;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    absl::StripLeadingAsciiWhitespace(&line);
    fences += line.starts_with("```") ? 1 : 0;
    edits += line.starts_with("<<<<<<<") ? 1 : 0;
    ended_edits += line.starts_with(">>>>>>>") ? 1 : 0;
  }
  if (text.empty() || fences % 2 == 1 || edits > ended_edits) return std::nullopt;
  return fences + edits > 0 ? 2 : 30;
}

bool TakeOffAnswerEnd(std::string& text) {
  absl::StripTrailingAsciiWhitespace(&text);
  const size_t line = text.rfind('\n') + 1;
  const size_t first = text.find_first_not_of(" \t`*", line);
  if (first == std::string::npos ||
      text.substr(first, text.find_last_not_of("`*.") + 1 - first) != kAnswerEnd) {
    return false;
  }
  text.erase(line);
  return true;
}

class FolderAttempt final : public ChatAttempt {
 public:
  FolderAttempt(std::filesystem::path answer, std::string failure)
      : answer_(std::move(answer)), failure_(std::move(failure)) {}

  std::optional<ChatResult> Poll() override {
    if (!failure_.empty()) return ChatResult{.kind = ChatResult::Kind::kFatal, .detail = failure_};
    const auto now = std::chrono::steady_clock::now();
    if (now < next_look_) return std::nullopt;
    next_look_ = now + std::chrono::milliseconds(100);
    return Look(now);
  }

  bool Arriving() const override { return arriving_; }

 private:
  std::optional<ChatResult> Look(std::chrono::steady_clock::time_point now) {
    constexpr uintmax_t kLargestAnswer = 4 << 20;
    arriving_ = false;
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(answer_, error);
    if (error) return std::nullopt;
    if (size > kLargestAnswer) {
      return ChatResult{.kind = ChatResult::Kind::kDeclined, .detail = "the answer is over 4 MiB"};
    }
    std::ifstream file(answer_, std::ios::binary);
    ChatResult result{.text = std::string(std::istreambuf_iterator<char>(file), {})};
    if (result.text.starts_with("\xef\xbb\xbf")) result.text.erase(0, 3);
    if (result.text.starts_with("\xff\xfe") || result.text.starts_with("\xfe\xff")) {
      return ChatResult{.kind = ChatResult::Kind::kDeclined,
                        .detail = answer_.string() + " is in UTF-16; write answers in UTF-8"};
    }
    const auto written = std::filesystem::last_write_time(answer_, error);
    if (std::exchange(written_, written) != written) seen_ = now;
    if (!TakeOffAnswerEnd(result.text)) {
      // The file's clock need not be ours.
      const std::chrono::duration<double> rested = std::max<std::chrono::nanoseconds>(
          now - seen_, std::filesystem::file_time_type::clock::now() - written);
      const std::optional<double> needed = RestNeeded(result.text);
      if (error || !needed || HasWriter(answer_)) return std::nullopt;
      arriving_ = rested.count() < *needed;
      if (arriving_) return std::nullopt;
    }
    SplitOffReasoning(result);
    return result;
  }

  const std::filesystem::path answer_;
  const std::string failure_;
  std::chrono::steady_clock::time_point next_look_, seen_;
  std::filesystem::file_time_type written_;
  bool arriving_ = false;
};

class FolderModel final : public ChatModel {
 public:
  explicit FolderModel(const std::string& folder) : folder_(std::filesystem::absolute(folder)) {}

  std::string PlaceOf(const std::string& name) const override {
    return folder_ / (name + ".prompt.md");
  }

  std::unique_ptr<ChatAttempt> Start(const ChatRequest& request) override {
    const std::filesystem::path answer = folder_ / (request.name + ".answer.md");
    const std::string place = PlaceOf(request.name);
    std::error_code error;
    if (!std::filesystem::exists(place, error) && !std::filesystem::exists(answer, error)) {
      error = Publish(place, RequestText(request.prompt, answer));
    }
    return std::make_unique<FolderAttempt>(
        answer, error ? fmt::format("cannot write {}: {}", place, error.message()) : "");
  }

 private:
  // Whoever watches the folder never sees part of a request.
  std::error_code Publish(const std::string& place, const std::string& text) const {
    std::error_code error;
    std::filesystem::create_directories(folder_, error);
    if (error) return error;
    const std::filesystem::path draft = folder_ / fmt::format(".draft-{}", getpid());
    std::ofstream file(draft, std::ios::binary);
    file << text;
    file.close();
    if (!file) return {errno != 0 ? errno : EIO, std::generic_category()};
    std::filesystem::rename(draft, place, error);
    return error;
  }

  const std::filesystem::path folder_;
};

}  // namespace

std::unique_ptr<ChatModel> MakeFolderModel(const ModelAccess& access) {
  return std::make_unique<FolderModel>(access.address.model);
}

}  // namespace landrace
