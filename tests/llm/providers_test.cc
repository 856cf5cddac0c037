#include "llm/providers.h"

#include <gmock/gmock.h>

#include <fstream>

#include "archive/files.h"
#include "llm/reasoning.h"
#include "tests/llm/fake_chat_server.h"

namespace landrace {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using Kind = ChatResult::Kind;

constexpr const char* kFakeKey = "sk-fake-0123456789abcdef";

std::string Events(const std::vector<std::string>& events) {
  std::string text = ": keep-alive\n\n";
  for (const std::string& event : events) text += "event: x\r\ndata: " + event + "\r\n\r\n";
  return text;
}

std::string Delta(const std::string& fields, const std::string& finish = "null") {
  return R"({"error": null, "choices": [{"delta": {)" + fields + R"(}, "finish_reason": )" +
         finish + "}]}";
}

std::string Whole(const std::string& fields, const std::string& finish = "stop") {
  return R"({"choices": [{"message": {)" + fields + R"(}, "finish_reason": ")" + finish + R"("}]})";
}

std::string ErrorBody(const std::string& message, const std::string& more = "") {
  return R"({"error": {"message": ")" + message + "\"" + more + "}}";
}

ChatResult AwaitResult(ChatAttempt& attempt) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    if (std::optional<ChatResult> result = attempt.Poll()) return *result;
  }
}

class Providers : public ::testing::Test {
 protected:
  Providers() {
    setenv("OPENAI_API_KEY", kFakeKey, 1);
    setenv("ANTHROPIC_API_KEY", kFakeKey, 1);
    settings_.set_name("openai:m");
    settings_.set_url(server_.url());
    settings_.set_temperature(1.5);
  }

  ChatResult Call(const FakeHttpReply& reply) {
    server_.Answer(reply);
    return AwaitResult(*MakeChatModel(settings_).value()->Start(request_));
  }

  FakeHttpRequest Sent() const { return server_.requests().back(); }

  FakeChatServer server_;
  proto::ModelSettings settings_;
  ChatRequest request_{
      .name = "1", .prompt = {"role", "task", "parent"}, .max_output_tokens = 9000};
};

TEST_F(Providers, OpenAiRepliesAreReadByKindWhetherStreamedOrNot) {
  const std::vector<std::tuple<std::string, Kind, std::string, std::string>> cases = {
      {Events({Delta(R"("reasoning_content": "hm")"), Delta(R"("content": "é")"),
               Delta(R"("content": "b")", R"("stop")"), "[DONE]"}),
       Kind::kReply, "éb", "hm"},
      {Events({Delta(R"("content": "a")"), "[DONE]"}), Kind::kReply, "a", ""},
      {Events({Delta(R"("content": "a")", R"("eos")")}), Kind::kReply, "a", ""},
      {"\n\n" + Whole(R"("content": "a", "reasoning": "hm")"), Kind::kReply, "a", "hm"},
      {Whole(R"("content": null)"), Kind::kReply, "", ""},
      {Whole(R"("content": null, "reasoning": "hm")", "length"), Kind::kCutOff, "", "hm"},
      {Whole(R"("content": [{"type": "thinking", "thinking": [{"text": "hm"}]},
             {"type": "text", "text": "a"}, {"type": "text", "text": "b"}])"),
       Kind::kReply, "ab", "hm"},
      {Whole(R"("content": "<think>hm</think>a")"), Kind::kReply, "a", "hm"},
      {Whole(R"("content": "<think>```a```")"), Kind::kCutOff, "", "```a```"},
      {Whole(R"("content": "a")", "insufficient_system_resource"), Kind::kCutOff, "a", ""},
      {Whole(R"("content": null, "refusal": "no")"), Kind::kDeclined, "", ""},
      {Whole(R"("content": "")", "content_filter"), Kind::kDeclined, "", ""},
  };
  for (const auto& [body, kind, text, reasoning] : cases) {
    const ChatResult result = Call({.body = body});
    EXPECT_EQ(std::tie(result.kind, result.text, result.reasoning), std::tie(kind, text, reasoning))
        << body;
  }
  EXPECT_EQ(Sent().target, "/v1/chat/completions");
  EXPECT_EQ(Sent().headers["Authorization"], std::string("Bearer ") + kFakeKey);
  EXPECT_THAT(Sent().body, AllOf(HasSubstr(R"("content":"task\n\nparent")"),
                                 HasSubstr(R"("max_tokens":9000)"), HasSubstr(R"("stream":true)")));

  const std::string counts =
      R"({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 5,)"
      R"( "total_tokens": 130, "prompt_tokens_details": {"cached_tokens": 60}}})";
  const TokenUsage usage = Call({.body = Events({Delta("", R"("stop")"), counts, "[DONE]"})})
                               .usage.value_or(TokenUsage());
  EXPECT_EQ(std::tie(usage.input, usage.cache_read, usage.output), std::tuple(100, 60, 30));
}

TEST_F(Providers, AnthropicRepliesAreReadByKindAndTheStablePartsAreCached) {
  settings_.set_name("anthropic:m");
  settings_.set_url(server_.url() + "/v1/");
  const char* start =
      R"({"message": {"content": [], "usage": {"input_tokens": 10, "cache_read_input_tokens": 70,)"
      R"( "cache_creation_input_tokens": 20, "output_tokens": 1}}})";
  ChatResult result =
      Call({.body = Events(
                {start, R"({"delta": {"type": "thinking_delta", "thinking": "hm"}})",
                 R"({"content_block": {"type": "text", "text": "a"}})",
                 R"({"delta": {"type": "text_delta", "text": "b"}})",
                 R"({"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}})"})});
  EXPECT_EQ(std::tie(result.kind, result.text, result.reasoning),
            std::tuple(Kind::kReply, "ab", "hm"));
  const TokenUsage usage = result.usage.value_or(TokenUsage());
  EXPECT_EQ(std::tie(usage.input, usage.cache_read, usage.cache_written, usage.output),
            std::tuple(100, 70, 20, 7));
  EXPECT_EQ(Sent().target, "/v1/messages");
  EXPECT_EQ(Sent().headers["x-api-key"], kFakeKey);
  EXPECT_EQ(Sent().headers["anthropic-version"], "2023-06-01");
  EXPECT_THAT(Sent().body,
              AllOf(HasSubstr(R"({"cache_control":{"type":"ephemeral"},"text":"task")"),
                    HasSubstr(R"({"text":"parent")"), HasSubstr(R"("temperature":1.0)")));

  result =
      Call({.body = R"({"content": [{"type": "redacted_thinking"}, {"type": "text", "text": "a"},
      {"type": "tool_use"}, {"type": "text", "text": "b"}], "stop_reason": "end_turn"})"});
  EXPECT_EQ(result.text, "ab");
  result = Call(
      {.body =
           R"({"content": [{"type": "thinking", "thinking": "```a```"}], "stop_reason": "max_tokens"})"});
  EXPECT_EQ(std::tie(result.kind, result.text), std::tuple(Kind::kCutOff, ""));
  EXPECT_EQ(Call({.body = R"({"content": [], "stop_reason": "refusal"})"}).kind, Kind::kDeclined);
  result = Call({.body = Events({R"({"delta": {"text": "a"}})",
                                 R"({"type": "error", "error": {"type": "overloaded_error"}})"})});
  EXPECT_EQ(std::tie(result.kind, result.text, result.maybe_billed),
            std::tuple(Kind::kPassing, "", true));
}

TEST_F(Providers, EachErrorSaysWhetherToWaitSkipShortenOrStop) {
  using End = FakeHttpReply::End;
  const std::string begun = Events({Delta(R"("content": "a")")});
  const std::vector<std::tuple<FakeHttpReply, Kind, bool, std::string>> cases = {
      {{401, ErrorBody("no")}, Kind::kFatal, false, "check the key in OPENAI_API_KEY"},
      {{400, "[" + ErrorBody("API key not valid") + "]"}, Kind::kFatal, false, "check the key"},
      {{404, R"({"object": "error", "message": "no m", "code": 404})"},
       Kind::kFatal,
       false,
       "name and the URL): no m"},
      {{307, "", {{"Location", "/elsewhere"}}}, Kind::kFatal, false, "no redirect"},
      {{429, ErrorBody("", R"(, "type": "insufficient_quota")")},
       Kind::kFatal,
       false,
       "out of credit"},
      {{429, ErrorBody("", R"(, "details": {"error_code": "enforced_spend_limit_reached"})")},
       Kind::kFatal,
       false,
       "out of credit"},
      {{200, ErrorBody("pay", R"(, "code": 402)")}, Kind::kFatal, false, "out of credit"},
      {{429, ErrorBody("slow down")}, Kind::kPassing, false, "slow down"},
      {{529, "<html>"}, Kind::kPassing, false, "529: <html>"},
      {{400, "", {{"x-should-retry", "true"}}}, Kind::kPassing, false, "400"},
      {{500, "", {{"x-should-retry", "false"}}}, Kind::kRejected, false, "500"},
      {{200, ErrorBody("upstream", R"(, "code": 502)")}, Kind::kPassing, false, "upstream"},
      {{200, R"({"choices": [{"finish_reason": "error", "error": {"message": "gone"}}]})"},
       Kind::kPassing,
       false,
       "gone"},
      {{200, "<html>"}, Kind::kPassing, false, "no chat reply"},
      {{200, begun + Events({ErrorBody("gone")})}, Kind::kPassing, true, "gone"},
      {{200, begun + Events({"{\"cho", "[DONE]"})}, Kind::kPassing, true, "not JSON"},
      {{200, begun}, Kind::kPassing, true, "ended too soon"},
      {{200, begun, {}, End::kBreaks}, Kind::kPassing, true, "no reply from"},
      {{403, ErrorBody("flagged by moderation")}, Kind::kDeclined, false, "flagged"},
      {{400, ErrorBody("the upstream is odd")}, Kind::kRejected, false, "odd"},
      {{400, ErrorBody("long", R"(, "code": "context_length_exceeded")")},
       Kind::kOverflow,
       false,
       "long"},
  };
  for (const auto& [reply, kind, billed, words] : cases) {
    const ChatResult result = Call(reply);
    EXPECT_EQ(std::tie(result.kind, result.maybe_billed, result.text), std::tuple(kind, billed, ""))
        << reply.body;
    EXPECT_THAT(result.detail, HasSubstr(words));
  }
  EXPECT_EQ(server_.requests().size(), cases.size());
  EXPECT_TRUE(Call({500}).server_erred);
  EXPECT_FALSE(Call({503}).server_erred);
  EXPECT_EQ(Call({429, "", {{"retry-after", "3"}, {"retry-after-ms", "1500"}}}).retry_seconds, 1.5);
  for (const FakeHttpReply& overflow : std::vector<FakeHttpReply>{
           {400, ErrorBody("This model's maximum context length is 4096 tokens. Lower max_tokens")},
           {400, ErrorBody("prompt is too long: 5000 tokens > 4096 maximum")},
           {500, ErrorBody("", R"(, "type": "exceed_context_size_error", "n_ctx": 4096)")}}) {
    const ChatResult result = Call(overflow);
    EXPECT_EQ(std::tie(result.kind, result.context_tokens), std::tuple(Kind::kOverflow, 4096))
        << overflow.body;
  }
}

TEST_F(Providers, ARejectedFieldIsNamedAndThenLeftOut) {
  const std::vector<std::tuple<std::string, std::string, std::string>> cases = {
      {ErrorBody("no", R"(, "param": "seed", "code": "unsupported_parameter")"), "seed",
       R"("seed")"},
      {ErrorBody("`temperature` is deprecated for this model"), "temperature", R"("temperature")"},
      {R"({"detail": [{"loc": ["body", "stream_options"]}]})", "stream_options", "include_usage"},
      {ErrorBody("You must be verified to stream this model"), "stream", R"("stream")"},
      {ErrorBody("System role not supported"), "system", R"("system")"},
      {ErrorBody("'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
       "max_tokens", R"("max_tokens")"},
  };
  for (const auto& [error, quirk, field] : cases) {
    const ChatResult result = Call({400, error});
    EXPECT_EQ(std::tie(result.kind, result.quirk), std::tuple(Kind::kAdapt, quirk));
    EXPECT_THAT(Sent().body, HasSubstr(field));
    request_.quirks.insert(result.quirk);
    Call({.body = Whole("")});
    EXPECT_THAT(Sent().body, Not(HasSubstr(field)));
  }
  EXPECT_THAT(Sent().body,
              AllOf(HasSubstr(R"("max_completion_tokens":9000)"), HasSubstr("role\\n\\ntask")));
  EXPECT_EQ(Call({400, ErrorBody("max_completion_tokens: 9000 > 8192, the most")}).output_tokens,
            8192);
}

TEST_F(Providers, AnEchoedKeyIsHidden) {
  const std::string key = kFakeKey;
  for (const std::string& echo : {key, key.substr(0, 12) + "****", std::string(490, '.') + key}) {
    EXPECT_THAT(Call({401, ErrorBody(echo)}).detail, Not(HasSubstr("sk-fake")));
  }
  EXPECT_EQ(Call({.body = Whole(R"("content": "a )" + key + "\"")}).text, "a [the key]");
}

TEST_F(Providers, ALoopbackServerIsReachedDespiteAProxy) {
  FakeChatServer proxy;
  proxy.Answer({500});
  setenv("http_proxy", proxy.url().c_str(), 1);
  setenv("no_proxy", "", 1);
  setenv("NO_PROXY", "", 1);
  EXPECT_EQ(Call({.body = Whole(R"("content": "a")")}).text, "a");
  EXPECT_TRUE(proxy.requests().empty());
}

TEST_F(Providers, ACallThatNeverEndsIsCancelledTimedOutOrCutOff) {
  const FakeHttpReply endless{
      200, Events({Delta(R"("content": "a")")}), {}, FakeHttpReply::End::kHangs};
  server_.Answer(endless);
  const auto model = MakeChatModel(settings_).value();
  std::vector<std::unique_ptr<ChatAttempt>> attempts;
  for (int i = 0; i < 3; ++i) attempts.push_back(model->Start(request_));
  while (server_.requests().size() < 3) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_FALSE(attempts[0]->Poll());
  attempts.clear();

  request_.max_output_tokens = 1;
  const std::string flood = Events({Delta(R"("content": ")" + std::string(70000, 'a') + "\"")});
  EXPECT_EQ(Call({200, flood, {}, FakeHttpReply::End::kHangs}).kind, Kind::kCutOff);
  settings_.set_timeout_seconds(0.2);
  EXPECT_THAT(Call(endless).detail, HasSubstr("Timeout"));
}

// Nothing here is sent anywhere.
TEST(ModelAddresses, AKeyGoesOnlyToTheHostThatItIsFor) {
  unsetenv("OPENAI_BASE_URL");
  const auto address = [](const std::string& url, const std::string& variable = "") {
    proto::ModelSettings settings;
    settings.set_name("openai:m");
    settings.set_url(url);
    settings.set_key_variable(variable);
    return AddressOf(settings);
  };
  EXPECT_EQ(address("")->key_variable, "OPENAI_API_KEY");
  EXPECT_EQ(address("http://127.0.0.2:1/v1")->key_variable, "OPENAI_API_KEY");
  EXPECT_EQ(address("https://openrouter.ai/api/v1")->key_variable, "OPENROUTER_API_KEY");
  for (const char* other : {"https://api.openai.com.example/v1", "http://api.openai.com/v1",
                            "http://127.0.0.1.example"}) {
    EXPECT_EQ(address(other)->key_variable, "") << other;
  }
  EXPECT_EQ(address("", "none")->key_variable, "");
  EXPECT_TRUE(address("https://a.example", "MY_KEY")->key_is_named);
  for (const auto& refused :
       {address("https://me:secret@a.example"), address("https://a.example/?key=secret"),
        address("file:///secret"), address("", "sk-secret")}) {
    EXPECT_TRUE(absl::IsInvalidArgument(refused.status()));
    EXPECT_THAT(refused.status().ToString(), Not(HasSubstr("secret")));
  }
}

TEST(Reasoning, NeverStaysInTheText) {
  for (const auto& [given, text, kind] : std::vector<std::tuple<std::string, std::string, Kind>>{
           {"```draft```\n</think>\nanswer", "answer", Kind::kReply},
           {"<think>\n```\ndraft</think>a<think>more</think>b", "ab", Kind::kReply},
           {"<thinking>hm</thinking>a", "a", Kind::kReply},
           {"a\n<think>\n```\ndraft\n```", "a\n", Kind::kCutOff},
           {"```\nx; // <think> or </think>\n```", "```\nx; // <think> or </think>\n```",
            Kind::kReply}}) {
    ChatResult result{.text = given};
    SplitOffReasoning(result);
    EXPECT_EQ(std::tie(result.text, result.kind), std::tie(text, kind)) << given;
  }
}

TEST(FolderModel, ARequestSaysWhereItsAnswerGoesAndNoHalfAnswerIsTaken) {
  const auto folder = PrivateFolder::Create().value();
  proto::ModelSettings settings;
  settings.set_name("dir:" + (folder->path() / "new").string());
  const auto model = MakeChatModel(settings).value();
  const std::filesystem::path answer = folder->path() / "new/7.answer.md";
  const auto look = [&] {
    return model->Start({.name = "7", .prompt = {"role", "task", "parent"}})->Poll();
  };
  EXPECT_FALSE(look());
  EXPECT_THAT(FileContents(model->PlaceOf("7")).value_or(""),
              AllOf(HasSubstr(answer.string()), HasSubstr("END OF ANSWER"),
                    HasSubstr("role\n\ntask\n\nparent")));

  const std::vector<std::tuple<std::string, int, std::string>> cases = {
      {"", 100, "waits"},
      {"IDEA: x\n", 5, "waits"},
      {"IDEA: x\n```c\nint a;\n", 100, "waits"},
      {"<<<<<<< SEARCH\na\n=======\n", 100, "waits"},
      {"```c\na\n```\n", -100, "waits"},
      {"```c\na\n```\n", 5, "```c\na\n```"},
      {"\xef\xbb\xbfz\nEND OF ANSWER", -100, "z\n"},
      {"only words\n", 100, "only words"},
      {"a\r\n`END OF ANSWER`\r\n\r\n", -100, "a\r\n"},
  };
  for (const auto& [text, age, expected] : cases) {
    std::ofstream(answer) << text;
    std::filesystem::last_write_time(
        answer, std::filesystem::file_time_type::clock::now() - std::chrono::seconds(age));
    EXPECT_EQ(look().value_or(ChatResult{.text = "waits"}).text, expected) << text;
  }
  std::ofstream(answer) << "\xff\xfez";
  EXPECT_THAT(look().value_or(ChatResult()).detail, HasSubstr("UTF-16"));
}

}  // namespace
}  // namespace landrace
