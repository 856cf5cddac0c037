#include <httplib.h>

#include <atomic>
#include <nlohmann/json.hpp>
#include <thread>

#include "llm/http.h"
#include "tests/knowledge/made_up_searches.h"

namespace landrace {
namespace {

// On loopback. It takes "gibbs" to mean "softmax", and knows nothing else.
class FakeEmbeddingServer {
 public:
  FakeEmbeddingServer() {
    server_.Post(
        "/v1/embeddings", [this](const httplib::Request& request, httplib::Response& reply) {
          ++calls;
          if (refusals-- > 0 || request.get_header_value("Authorization") != "Bearer sk-right") {
            reply.status = refusals >= 0 ? 503 : 401;
            reply.set_header("retry-after-ms", "1");
            const nlohmann::json error = {
                {"error", {{"message", "not with " + request.get_header_value("Authorization")}}}};
            return reply.set_content(error.dump(), "application/json");
          }
          reply.set_content(Vectors(nlohmann::json::parse(request.body)["input"]).dump(),
                            "application/json");
        });
    port_ = server_.bind_to_any_port("127.0.0.1");
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) std::this_thread::yield();
  }
  ~FakeEmbeddingServer() {
    server_.stop();
    thread_.join();
  }

  std::unique_ptr<Embedder> Client(const std::string& model, const char* key = "sk-right") const {
    setenv("OPENAI_API_KEY", key, 1);
    return MakeEmbedder("openai:" + model, url()).value();
  }
  std::string url() const { return "http://127.0.0.1:" + std::to_string(port_) + "/v1/"; }

  std::atomic<int> calls = 0, texts = 0, refusals = 0, left_out = 0;
  std::atomic<bool> turned = false;  // Another model, under the same name.

 private:
  // Last first, as only their indices say which is which.
  nlohmann::json Vectors(const std::vector<std::string>& input) {
    nlohmann::json data = nlohmann::json::array();
    for (int i = static_cast<int>(input.size()) - 1 - left_out; i >= 0; --i, ++texts) {
      const bool softmax = input[i].starts_with("softmax") || input[i].starts_with("gibbs");
      const bool bread = input[i].starts_with("banana");
      std::vector<double> vector = {softmax ? 5.0 : 0, bread ? 5.0 : 0, 2};
      if (turned) std::swap(vector[0], vector[2]);
      data.push_back({{"index", i}, {"embedding", vector}});
    }
    return {{"data", data}};
  }

  httplib::Server server_;
  int port_ = 0;
  std::thread thread_;
};

class Embedders : public KnowledgeTest {
 protected:
  Embedders() {
    MadeUpSearch(LongSoftmax()).Run(10).Teach(folder_);
    MadeUpSearch(OneLineTask("f16[4096, 4096]", "y = x.T")).Run(4).Teach(folder_, "other");
  }
  // How many texts the server had to embed for a query that only it understands.
  int TextsEmbeddedBy(const std::string& model) {
    server_.texts = 0;
    const proto::QueryReply reply = Ask("gibbs distribution", server_.Client(model).get());
    EXPECT_GT(reply.insights_size(), 0);
    for (const proto::Finding& one : reply.insights())
      EXPECT_THAT(one.when(), testing::StartsWith("softmax"));
    return server_.texts;
  }

  FakeEmbeddingServer server_;
};

TEST_F(Embedders, FindWhatWordsDoNotAndStillNothingForWhatIsUnrelated) {
  EXPECT_EQ(Ask("gibbs distribution").insights_size(), 0);
  TextsEmbeddedBy("a");
  EXPECT_EQ(Ask("banana bread", server_.Client("a").get()).insights_size(), 0);
  EXPECT_GT(Ask("transpose", server_.Client("a").get()).insights_size(), 0);
}

TEST_F(Embedders, AreRecordedAndEmbedEverythingAgainOnlyAfterAChange) {
  const int all = TextsEmbeddedBy("a");
  EXPECT_EQ(Stats().embedder(), "openai:a");
  const int query_alone = TextsEmbeddedBy("a");
  EXPECT_LT(query_alone, all - 5);
  ASSERT_TRUE(WriteAtomically(folder_ / "texts.index", "damaged").ok());
  EXPECT_EQ(TextsEmbeddedBy("a"), query_alone);
  EXPECT_EQ(TextsEmbeddedBy("b"), all);
  EXPECT_EQ(Stats().embedder(), "openai:b");
  server_.turned = true;
  EXPECT_EQ(TextsEmbeddedBy("b"), all);
  EXPECT_EQ(TextsEmbeddedBy("b"), query_alone);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_)) {
    if (!entry.is_regular_file()) continue;
    EXPECT_EQ(FileContents(entry.path()).value_or("").find("sk-right"), std::string::npos);
  }
}

TEST_F(Embedders, ThatAreDownAreTriedThreeTimesAndThenLeftToWords) {
  server_.refusals = 2;
  EXPECT_TRUE(server_.Client("a")->Embed({"x"}).ok());
  server_.refusals = 3;
  const proto::QueryReply reply = Ask("softmax", server_.Client("a").get());
  EXPECT_EQ(server_.calls, 6);
  EXPECT_GT(reply.insights_size(), 0);
  EXPECT_THAT(reply.warnings(), testing::ElementsAre(testing::HasSubstr("503")));
}

TEST_F(Embedders, StopAtOnceOnAWrongKeyWithoutRepeatingItAndOnAMissingVector) {
  const std::string message(server_.Client("a", "sk-wrong")->Embed({"x"}).status().message());
  EXPECT_THAT(message, testing::HasSubstr("401"));
  EXPECT_THAT(message, testing::Not(testing::HasSubstr("sk-wrong")));
  EXPECT_EQ(server_.calls, 1);
  EXPECT_EQ(server_.Client("a")->Embed(std::vector<std::string>(300, "x")).value().size(), 300);
  server_.left_out = 1;
  EXPECT_TRUE(absl::IsDataLoss(server_.Client("a")->Embed({"x", "y"}).status()));
}

TEST_F(Embedders, TakeAUrlWithAQueryAndNameTheKeyThatWasRefused) {
  setenv("OPENAI_API_KEY", "sk-right", 1);
  const auto embed = [&](const std::string& url) {
    return MakeEmbedder("openai:a", url).value()->Embed({"x"}).status();
  };
  EXPECT_EQ(embed(server_.url() + "?api-version=1"), absl::OkStatus());
  setenv("LANDRACE_EMBEDDER_KEY", "sk-wrong", 1);
  EXPECT_THAT(std::string(embed(server_.url()).message()),
              testing::HasSubstr("check LANDRACE_EMBEDDER_KEY"));
  unsetenv("LANDRACE_EMBEDDER_KEY");
}

TEST(EmbedderKeys, GoOnlyToTheirOwnProviderOrToThisMachine) {
  // A key that is read is refused for its line end, and making an embedder sends nothing.
  setenv("OPENAI_API_KEY", "sk\nright", 1);
  EXPECT_FALSE(MakeEmbedder("openai:a", "http://127.0.0.1:1/v1").ok());
  EXPECT_TRUE(MakeEmbedder("openai:a", "https://embeddings.invalid/v1").ok());
  unsetenv("OPENAI_API_KEY");
}

TEST(HttpRetries, FollowTheServersHeadersAndNeverWaitForCredit) {
  EXPECT_EQ(RetryDelaySeconds({0}, 0, 1), 0.5);
  EXPECT_EQ(RetryDelaySeconds({500}, 1, 0), 0.75);
  EXPECT_EQ(RetryDelaySeconds({500}, 2, 0), std::nullopt);
  EXPECT_EQ(RetryDelaySeconds({400}, 0, 0), std::nullopt);
  EXPECT_EQ(RetryDelaySeconds({400, {{"x-should-retry", "true"}}}, 0, 1), 0.5);
  EXPECT_EQ(RetryDelaySeconds({500, {{"x-should-retry", "false"}}}, 0, 1), std::nullopt);
  EXPECT_EQ(RetryDelaySeconds({429, {{"retry-after", "2.5"}}}, 0, 1), 2.5);
  EXPECT_EQ(RetryDelaySeconds({429, {{"retry-after", "9"}, {"retry-after-ms", "250"}}}, 0, 1),
            0.25);
  EXPECT_EQ(RetryDelaySeconds({429, {{"retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"}}}, 0, 1),
            std::nullopt);
  EXPECT_EQ(RetryDelaySeconds({429, {}, R"({"error":{"type":"insufficient_quota"}})"}, 0, 1),
            std::nullopt);
}

}  // namespace
}  // namespace landrace
