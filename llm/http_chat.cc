#include "llm/http_chat.h"

#include <fmt/format.h>

#include <atomic>
#include <future>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "llm/chat_errors.h"
#include "llm/reasoning.h"

namespace landrace {
namespace {

// The part of a reply or an event that is an error, or null. HTTP 200 can hold one.
const nlohmann::json* ErrorWithin(const nlohmann::json& json) {
  if (json.is_array()) return json.empty() ? nullptr : ErrorWithin(json[0]);
  const nlohmann::json& error = MemberOf(json, "error");
  if ((error.is_object() && !error.empty()) || !TextMember(json, "error").empty() ||
      TextMember(json, "object") == "error" || TextMember(json, "finish_reason") == "error") {
    return &json;
  }
  const nlohmann::json& choices = MemberOf(json, "choices");
  return choices.is_array() ? ErrorWithin(choices) : nullptr;
}

// Reads a 2xx body, which is an event stream or, from a server that ignores `stream`, one object.
class ChatBodyReader {
 public:
  ChatBodyReader(const ChatDialect& dialect, int max_output_tokens)
      : dialect_(dialect), longest_text_(size_t{64} * max_output_tokens + (1 << 16)) {}

  // False once there is no more to wait for.
  bool Take(std::string_view bytes) {
    constexpr size_t kLargestPart = 32 << 20;
    for (size_t end = 0; !over_ && (end = bytes.find('\n')) != std::string_view::npos;) {
      line_ += bytes.substr(0, end);
      bytes.remove_prefix(end + 1);
      TakeLine(std::exchange(line_, ""));
    }
    line_ += bytes;
    return !over_ && line_.size() + data_.size() + other_.size() < kLargestPart;
  }

  void Finish() {
    if (!over_) TakeLine(std::exchange(line_, ""));
    if (!over_) TakeLine("");
    if (streamed_) return;
    const nlohmann::json whole = nlohmann::json::parse(other_, nullptr, false);
    TakeObject(whole);
    reply.ended |= MemberOf(whole, "choices").is_array() && !whole["choices"].empty();
    reply.ended |= MemberOf(whole, "content").is_array();
  }

  // The body, if it was no stream.
  const std::string& other() const { return other_; }

  ReplySoFar reply;
  std::string error;  // As JSON.

 private:
  void TakeLine(std::string line) {
    if (line.ends_with('\r')) line.pop_back();
    if (line.starts_with("data:")) {
      data_ += line.substr(5) + "\n";
    } else if (line.starts_with("error:")) {  // From older llama.cpp.
      data_ = fmt::format(R"({{"error": {}}})", line.substr(6));
    } else if (!line.empty()) {
      if (!streamed_ && !line.starts_with(':')) other_ += line + "\n";
    } else if (!data_.empty()) {
      streamed_ = true;
      absl::StripAsciiWhitespace(&data_);
      if (data_ == "[DONE]") reply.ended = over_ = true;
      if (!over_) TakeEvent(nlohmann::json::parse(data_, nullptr, false));
      data_.clear();
    }
  }

  void TakeEvent(const nlohmann::json& event) {
    // A reply with a hole in it must not pass for a whole one.
    if (event.is_discarded()) {
      error = R"({"error": "its stream has an event that is not JSON"})";
      over_ = true;
    }
    TakeObject(event);
    if (reply.result.text.size() + reply.result.reasoning.size() > longest_text_) {
      reply.result.kind = ChatResult::Kind::kCutOff;
      reply.result.detail = "it ran far past the limit on output tokens";
      reply.ended = over_ = true;
    }
  }

  void TakeObject(const nlohmann::json& json) {
    if (const nlohmann::json* failure = ErrorWithin(json)) {
      error = failure->dump();
      over_ = true;
    } else {
      dialect_.read(json, reply);
    }
  }

  const ChatDialect& dialect_;
  const size_t longest_text_;
  std::string line_, data_, other_;
  bool streamed_ = false;
  bool over_ = false;
};

class ThreadedAttempt final : public ChatAttempt {
 public:
  template <typename Work>
  explicit ThreadedAttempt(Work work)
      : result_(std::async(std::launch::async, std::move(work), std::cref(cancelled_))) {}
  ~ThreadedAttempt() override { cancelled_ = true; }

  std::optional<ChatResult> Poll() override {
    if (!result_.valid() ||
        result_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      return std::nullopt;
    }
    return result_.get();
  }

 private:
  std::atomic<bool> cancelled_ = false;
  std::future<ChatResult> result_;  // Its destructor waits for the thread.
};

class HttpModel final : public ChatModel {
 public:
  HttpModel(ModelAccess access, ChatDialect dialect)
      : access_(std::move(access)), dialect_(std::move(dialect)) {}

  std::unique_ptr<ChatAttempt> Start(const ChatRequest& request) override {
    return std::make_unique<ThreadedAttempt>([this, request](const std::atomic<bool>& cancelled) {
      ChatResult result = Call(request, cancelled);
      HideKey(access_.key, result);
      return result;
    });
  }

 private:
  std::string Url() const {
    const UrlParts& url = access_.address.url;
    std::string path = url.path;
    while (path.ends_with('/')) path.pop_back();
    if (path.empty()) path = "/v1";
    if (path.ends_with("/v1") && dialect_.path.starts_with("/v1/")) path.erase(path.size() - 3);
    if (!path.ends_with(dialect_.path)) path += dialect_.path;
    return url.origin + path + (url.query.empty() ? "" : "?" + url.query);
  }

  nlohmann::json Body(const ChatRequest& request) const {
    nlohmann::json body = dialect_.body(access_, request);
    const std::string& extra = access_.settings.extra();
    if (!extra.empty()) body.merge_patch(nlohmann::json::parse(extra));
    for (const std::string& quirk : request.quirks) {
      if (quirk != "max_tokens") body.erase(quirk);
    }
    if (MemberOf(body, "stream") != true) body.erase("stream_options");
    return body;
  }

  ChatResult Call(const ChatRequest& request, const std::atomic<bool>& cancelled) const {
    constexpr double kDefaultTimeout = 1800;
    constexpr int kDefaultSilence = 600;
    const double timeout = access_.settings.timeout_seconds();
    const nlohmann::json body = Body(request);
    ChatBodyReader reader(dialect_, request.max_output_tokens);
    HttpAttempt attempt =
        PostOnce({.url = Url(),
                  .headers = dialect_.headers,
                  .body = body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
                  .timeout_seconds = timeout > 0 ? timeout : kDefaultTimeout,
                  .silence_seconds = timeout > 0 ? 0 : kDefaultSilence,
                  .cancelled = &cancelled,
                  .take = [&](std::string_view bytes) { return reader.Take(bytes); }});
    reader.Finish();
    ChatResult& read = reader.reply.result;
    if (reader.error.empty() && reader.reply.ended) {
      if (read.kind != ChatResult::Kind::kDeclined) SplitOffReasoning(read);
      return read;
    }
    const bool begun = !read.text.empty() || !read.reasoning.empty();
    if (attempt.reply.status / 100 == 2) {
      if (reader.error.empty() && !begun) return NoChatReply(access_, reader.other());
      attempt.reply = reader.error.empty() ? HttpReply{.body = "its stream ended too soon"}
                                           : AsFailedReply(reader.error);
    }
    ChatResult failure = ReadFailure(access_, body, attempt.reply);
    failure.maybe_billed = begun || attempt.accepted;
    return failure;
  }

  const ModelAccess access_;
  const ChatDialect dialect_;
};

}  // namespace

std::unique_ptr<ChatModel> MakeHttpModel(const ModelAccess& access, ChatDialect dialect) {
  return std::make_unique<HttpModel>(access, std::move(dialect));
}

absl::Status CheckExtraFields(const proto::ModelSettings& settings) {
  if (settings.extra().empty()) return absl::OkStatus();
  const nlohmann::json extra = nlohmann::json::parse(settings.extra(), nullptr, false);
  if (!extra.is_object()) {
    return absl::InvalidArgumentError(
        fmt::format(R"(the extra fields of {} must be a JSON object, such as {{"top_p": 0.9}})",
                    settings.name()));
  }
  for (const char* own :
       {"model", "messages", "system", "n", "max_tokens", "max_completion_tokens"}) {
    if (extra.contains(own)) {
      return absl::InvalidArgumentError(fmt::format(
          "the extra fields of {} cannot set '{}', which landrace sets", settings.name(), own));
    }
  }
  return absl::OkStatus();
}

const nlohmann::json& MemberOf(const nlohmann::json& object, const char* name) {
  static const nlohmann::json null;
  const auto member = object.find(name);
  return member != object.end() ? *member : null;
}

std::string TextMember(const nlohmann::json& object, const char* name) {
  const nlohmann::json& member = MemberOf(object, name);
  return member.is_string() ? member.get<std::string>() : "";
}

int64_t CountMember(const nlohmann::json& object, const char* name) {
  const nlohmann::json& member = MemberOf(object, name);
  return member.is_number() ? static_cast<int64_t>(std::clamp(member.get<double>(), 0.0, 1e9)) : 0;
}

void AddContent(const nlohmann::json& content, ChatResult& result) {
  if (content.is_string()) result.text += content.get<std::string>();
  if (!content.is_array()) return;
  for (const nlohmann::json& part : content) {
    const std::string type = TextMember(part, "type");
    if (type == "text") result.text += TextMember(part, "text");
    if (type != "thinking") continue;
    const nlohmann::json& thinking = MemberOf(part, "thinking");
    result.reasoning += TextMember(part, "thinking");
    if (!thinking.is_array()) continue;
    for (const nlohmann::json& thought : thinking) result.reasoning += TextMember(thought, "text");
  }
}

}  // namespace landrace
