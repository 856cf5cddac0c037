#include "llm/chat_errors.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "llm/http_chat.h"

namespace landrace {
namespace {

struct ServerError {
  std::string message;
  std::string words;  // The message, the type and the code, in lower case.
  std::string param;
  int status = 0;  // Where the code is one.
  int context_tokens = 0;

  bool Says(std::initializer_list<const char*> phrases) const {
    return std::any_of(phrases.begin(), phrases.end(),
                       [&](const char* phrase) { return words.find(phrase) != std::string::npos; });
  }
};

// Servers put it under "error", at the top, or in a list of one.
ServerError ReadServerError(const std::string& whole_body) {
  const std::string body = whole_body.substr(0, 1 << 16);
  const nlohmann::json json = nlohmann::json::parse(body, nullptr, false);
  const nlohmann::json& top = json.is_array() && !json.empty() ? json[0] : json;
  const nlohmann::json& fields = MemberOf(top, "error").is_object() ? MemberOf(top, "error") : top;
  ServerError error{.message = TextMember(fields, "message"),
                    .param = TextMember(fields, "param"),
                    .status = static_cast<int>(CountMember(fields, "code")),
                    .context_tokens = static_cast<int>(CountMember(fields, "n_ctx"))};
  if (error.message.empty()) error.message = TextMember(top, "error") + TextMember(top, "detail");
  if (error.message.empty()) error.message = body;
  error.words = absl::AsciiStrToLower(fmt::format(
      "{} {} {}", error.message, TextMember(fields, "type"), TextMember(fields, "code")));
  return error;
}

std::vector<int> NumbersInMessage(const std::string& text) {
  constexpr const char* kDigits = "0123456789";
  std::vector<int> numbers;
  for (size_t at = text.find_first_of(kDigits); at != std::string::npos;) {
    const size_t end = text.find_first_not_of(kDigits, at);
    if (int number = 0; absl::SimpleAtoi(text.substr(at, end - at), &number)) {
      numbers.push_back(number);
    }
    at = text.find_first_of(kDigits, end);
  }
  return numbers;
}

int ContextNamedBy(const ServerError& error) {
  if (error.context_tokens > 0) return error.context_tokens;
  for (const char* before : {"context length is", "context length of", "context size (", " > "}) {
    const size_t at = error.words.find(before);
    if (at == std::string::npos) continue;
    const std::vector<int> numbers = NumbersInMessage(error.words.substr(at, 40));
    if (!numbers.empty()) return numbers[0];
  }
  return 0;
}

size_t FindWholeWord(const std::string& text, const std::string& word) {
  const auto joins = [&](size_t at) {
    return at < text.size() && (absl::ascii_isalnum(text[at]) || text[at] == '_');
  };
  size_t at = text.find(word);
  while (at != std::string::npos && (joins(at - 1) || joins(at + word.size()))) {
    at = text.find(word, at + 1);
  }
  return at;
}

// The part of the request that the error is about, if the request could do without it.
std::string BlamedField(const nlohmann::json& request, const ServerError& error) {
  std::vector<std::string> fields;
  for (const auto& [name, value] : request.items()) {
    if (name != "model" && name != "messages" && name != "system") fields.push_back(name);
  }
  std::string param = error.param.substr(0, error.param.find('.'));
  if (std::count(fields.begin(), fields.end(), param) > 0) return param;
  const nlohmann::json& first = request["messages"][0];
  if (TextMember(first, "role") == "system") fields.emplace_back("system");
  if (first["content"].is_array() && first["content"][0].contains("cache_control")) {
    fields.emplace_back("cache_control");
  }
  std::string blamed;
  size_t earliest = std::string::npos;
  for (const std::string& field : fields) {
    const size_t at = FindWholeWord(error.words, field);
    if (at < earliest) blamed = field;
    earliest = std::min(earliest, at);
  }
  if (blamed.empty() && request.contains("output_config") && error.Says({"effort"})) {
    return "output_config";
  }
  return blamed;
}

// The cap on output is never left out: it is lowered, or goes by its other name.
void AdaptOutputCap(int sent, const ServerError& error, ChatResult& result) {
  constexpr int kLeastOutput = 256;
  if (!error.Says({"too large", "too big", "too high", "exceed", "at most", "less than", "range",
                   "between", "maximum", "limit", " > ", "<="}) ||
      error.Says({"unsupported parameter", "instead"})) {
    result.quirk = "max_tokens";
    return;
  }
  for (const int number : NumbersInMessage(error.message)) {
    if (number >= kLeastOutput && number < sent) {
      result.output_tokens = std::max(result.output_tokens, number);
    }
  }
  if (result.output_tokens == 0 && sent / 2 >= kLeastOutput) result.output_tokens = sent / 2;
  if (result.output_tokens == 0) result.kind = ChatResult::Kind::kFatal;
}

void ReadBadRequest(const nlohmann::json& request, const ServerError& error, ChatResult& result) {
  const std::string field = BlamedField(request, error);
  result.kind = field.empty() ? ChatResult::Kind::kRejected : ChatResult::Kind::kAdapt;
  if (field == "max_tokens" || field == "max_completion_tokens") {
    AdaptOutputCap(request[field].get<int>(), error, result);
  } else {
    result.quirk = field;
  }
}

std::string KeyAdvice(const ModelAccess& access) {
  const std::string& variable = access.address.key_variable;
  if (!access.key.empty()) return fmt::format("check the key in {}", variable);
  return variable.empty() ? "no key was sent; name its variable with --llm-key-variable"
                          : fmt::format("no key was sent; set {}", variable);
}

// Empty unless no request can work.
std::string FatalAdvice(const ModelAccess& access, const HttpReply& reply,
                        const ServerError& error) {
  const int status = reply.status;
  const bool bad = status == 400 || status == 422;
  if (status == 401 || status == 403 || (bad && error.Says({"api key", "api_key"}))) {
    return KeyAdvice(access);
  }
  if (status == 402 || IsOutOfCredit(reply) ||
      (bad && error.Says({"credit balance", "usage limit", "spend limit"}))) {
    return "the account is out of credit, or at its limit";
  }
  if (status / 100 == 3) return "no redirect is followed; give the final URL";
  if (status == 404 || status == 405 ||
      (bad && error.Says({"model_not_found", "not a valid model", "invalid model", "unknown model",
                          "model not found", "model not exist"}))) {
    return "check the model's name and the URL";
  }
  return "";
}

}  // namespace

ChatResult ReadFailure(const ModelAccess& access, const nlohmann::json& request,
                       const HttpReply& reply) {
  using Kind = ChatResult::Kind;
  const ServerError error = ReadServerError(reply.body);
  const std::string& origin = access.address.url.origin;
  if (reply.status == 0) {
    return {.kind = Kind::kPassing,
            .detail = fmt::format("no reply from {}: {}", origin, reply.body)};
  }
  ChatResult result{.kind = Kind::kRejected};
  std::string advice;
  if (reply.status == 413 ||
      (reply.status != 429 &&
       error.Says({"context_length_exceeded", "maximum context length", "exceed_context_size",
                   "prompt is too long", "context size", "context window", "context limit",
                   "maximum number of tokens allowed"}))) {
    result.kind = Kind::kOverflow;
    result.context_tokens = ContextNamedBy(error);
  } else if (reply.status / 100 == 4 &&
             error.Says({"content_filter", "moderation", "flagged", "content policy"})) {
    result.kind = Kind::kDeclined;
  } else if (advice = FatalAdvice(access, reply, error); !advice.empty()) {
    result.kind = Kind::kFatal;
  } else if (IsPassing(reply)) {
    result.kind = Kind::kPassing;
    result.server_erred = reply.status == 500;
    result.retry_seconds = AskedDelay(reply).value_or(0);
  } else if (reply.status == 400 || reply.status == 422) {
    ReadBadRequest(request, error, result);
  }
  result.detail = fmt::format("{} answered {}{}{}{}", origin, reply.status,
                              advice.empty() ? "" : " (" + advice + ")",
                              error.message.empty() ? "" : ": ", error.message);
  return result;
}

HttpReply AsFailedReply(const std::string& error) {
  constexpr std::pair<const char*, int> kStatuses[] = {
      {"authentication_error", 401}, {"invalid_api_key", 401},    {"billing_error", 402},
      {"permission_error", 403},     {"not_found", 404},          {"request_too_large", 413},
      {"rate_limit", 429},           {"insufficient_quota", 429}, {"invalid_request_error", 400}};
  const ServerError read = ReadServerError(error);
  if (read.status >= 400 && read.status < 600) return {.status = read.status, .body = error};
  for (const auto& [type, status] : kStatuses) {
    if (read.Says({type})) return {.status = status, .body = error};
  }
  return {.status = 502, .body = error};
}

ChatResult NoChatReply(const ModelAccess& access, const std::string& body) {
  return {.kind = ChatResult::Kind::kPassing,
          .detail = fmt::format("{} answered 200 with no chat reply (check the URL): {}",
                                access.address.url.origin, body.substr(0, 1 << 16))};
}

void HideKey(const std::string& key, ChatResult& result) {
  constexpr size_t kPiece = 8;  // Anything shorter is no secret, and could be part of a kernel.
  constexpr size_t kLongestDetail = 500;
  const std::string mask = "[the key]";
  if (key.size() >= kPiece) {
    absl::StrReplaceAll({{key, mask}}, &result.text);
    absl::StrReplaceAll({{key, mask}}, &result.reasoning);
  }
  const std::string& detail = result.detail;
  const size_t piece = std::clamp<size_t>(key.size(), kPiece / 2, kPiece);
  std::string hidden;
  for (size_t at = 0; at < detail.size() && hidden.size() < kLongestDetail;) {
    size_t run = 0;
    while (at + run < detail.size() && key.find(detail.substr(at, run + 1)) != std::string::npos) {
      ++run;
    }
    hidden +=
        run >= piece ? mask : std::string(1, absl::ascii_iscntrl(detail[at]) ? ' ' : detail[at]);
    at += run >= piece ? run : 1;
  }
  absl::RemoveExtraAsciiWhitespace(&hidden);
  result.detail = std::move(hidden);
}

}  // namespace landrace
